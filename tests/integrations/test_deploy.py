"""What is in deploy/, as far as it can be tried without a container engine or a running systemd."""
import os
import re
import shlex
import subprocess

import pytest
import yaml

from support.ports import LOOPBACK, free_port
from support.program import PROGRAM, ROOT, run
from support.wait import wait_until
from support.web import fetch

CONTAINER = ROOT / "deploy" / "container"


def shell(*command, cwd=ROOT):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    result = subprocess.run(command, cwd=cwd, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return shell("make", "-s", "deb", f"BUILD={tmp_path_factory.mktemp('deb')}").split()[-1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    shell("make", "-sj2", "install", f"PREFIX={prefix}")
    return prefix


def test_the_package_is_lintian_clean(package):
    assert not re.search("^[EW]:", shell("lintian", "--fail-on", "error,warning", package), re.M)


def test_the_package_stops_the_service_when_removed_but_not_when_upgraded(package, tmp_path):
    shell("dpkg-deb", "--control", package, tmp_path)
    assert [path.name for path in tmp_path.iterdir() if "deb-systemd-invoke" in path.read_text()] == ["prerm"]


def test_the_packaged_program_does_its_job_outside_the_checkout(package, stack, tmp_path):
    shell("dpkg-deb", "--extract", package, tmp_path)
    program = tmp_path / "usr/bin/outbox-relay"
    stack.sql("DROP SCHEMA outbox, inbox CASCADE")
    stack.workspace.run([program, "migrate", "-c", tmp_path / "etc/outbox-relay.conf"], stack.env)
    stack.relay(program=program)
    assert [stack.enqueue()] == stack.received_ids(1)
    shipped = (tmp_path / "usr/share/outbox-relay/schema.sql").read_text()
    assert run("migrate", "--print", program=program).stdout == shipped


def test_install_keeps_the_settings_and_uninstall_leaves_only_them(tmp_path):
    settings = tmp_path / "etc" / "outbox-relay.conf"
    shell("make", "-sj2", "install", f"DESTDIR={tmp_path}")
    assert settings.stat().st_mode & 0o007 == 0
    settings.write_text("# mine")
    shell("make", "-s", "install", f"DESTDIR={tmp_path}")
    unit = (tmp_path / "usr/local/lib/systemd/system/outbox-relay.service").read_text()
    assert "ExecStart=/usr/local/bin/outbox-relay run -c /etc/outbox-relay.conf" in unit
    shell("make", "-s", "uninstall", f"DESTDIR={tmp_path}")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [settings] and settings.read_text() == "# mine"


def test_systemd_finds_the_unit_sound_and_well_confined(prefix):
    unit = prefix / "lib/systemd/system/outbox-relay.service"
    assert "outbox-relay" not in shell("systemd-analyze", "verify", "--man=no", unit)
    assert "OK" in shell("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_the_man_pages_have_every_command_option_and_setting(prefix):
    commands, settings = (shell("man", "--no-hyphenation", "--local-file", prefix / "share/man" / page)
                          for page in ("man1/outbox-relay.1", "man5/outbox-relay.conf.5"))
    assert all(text in commands for text in ["review retry", "--set-routing-key KEY", "* is one word", "--unsent"])
    names = re.findall(r"^(\w+\.\w+) ", run("config", "show").stdout, re.M)
    assert names and [name for name in names if name not in settings] == []


@pytest.mark.parametrize("line, offered", [
    ("re", "review replay resume"), ("review re", "retry restore"), ("-c x config ", "check show"),
    ("review retry 42 --d", "--dry-run"), ("adopt t --un", "--unsent --undo"), ("run -c Makef", "Makefile"),
    ("run ", ""),
])
def test_completion(line, offered):
    words = [str(PROGRAM), *line.split(" ")]
    script = (f"source deploy/completion.bash; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; "
              f"_outbox_relay {shlex.join([words[0], words[-1], words[-2]])}; echo ${{COMPREPLY[@]}}")
    assert shell("bash", "-c", script).strip() == offered


def test_the_compose_file_is_valid_and_so_are_its_commands_and_settings():
    services = yaml.safe_load(shell("docker-compose", "-f", CONTAINER / "compose.yaml", "config"))["services"]
    for service in (services["migrate"], services["relay"]):
        assert (ROOT / service["build"]["dockerfile"]).exists()
        run(*service["command"], "--help")
        assert "amqp://shop:***@rabbitmq" in run("config", "show", env=service["environment"]).stdout


def test_the_deployments_probes_succeed_on_both_replicas(stack):
    deployment, _ = yaml.safe_load_all((CONTAINER / "kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe")]
    assert container["image"] == run("--version").stdout.strip().replace(" ", ":")
    assert container["env"] == [{"name": "OUTBOX_HTTP_LISTEN", "value": f":{ports[probes[0]['port']]}"}]

    for _, role in zip(range(deployment["spec"]["replicas"]), ["leading", "standing_by"], strict=True):
        address = f"{LOOPBACK}:{free_port()}"
        stack.relay(http_listen=address, wait_for=role)
        wait_until(lambda: [fetch(f"http://{address}{probe['path']}").status for probe in probes] == [200, 200])
