# make          build build/outbox-relay
# make install  install it under PREFIX (/usr/local), with man pages, completion and a systemd unit
# make deb      build a Debian package into build/
# make demo     show the relay at work, on throwaway servers
# make test     run the tests against throwaway servers, under ASan and UBSan
# make lint     run the formatters and linters
# make revision number the schema's functions and views, after a change to them
# make bench    measure the relay beside the broker's limit and other systems
#
# make test-integrations   run the tests that need a browser, a JVM, Prometheus or the packaging tools
# make test-mutants   check that the simulation catches bugs planted in relay/core
# make test-tsan      run the daemon's tests under ThreadSanitizer; PYTEST_ARGS chooses others
# make fuzz           run each fuzz target for FUZZ_SECONDS
# make test-matrix    run the tests on the oldest and newest servers supported, from conda-forge
# make soak           publish a million events in ten minutes of random faults; see SOAK_ARGS=--help
#
# All but the first two begin by installing the Debian packages that they lack.

BUILD      ?= build
CFLAGS     ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
PYTHON     ?= /usr/bin/python3
JOBS       ?= $(shell nproc)
MIGRATIONS ?= $(sort $(wildcard sql/migrations/*))

PREFIX     ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
UNITDIR    ?= $(PREFIX)/lib/systemd/system

FUZZ_SECONDS ?= 3
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

PACKAGES := libpq librabbitmq libconfig jansson liburiparser smartcols openssl uuid libmicrohttpd libsystemd
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes \
            -Wmissing-prototypes -Wno-missing-field-initializers $(WERROR)
INCLUDES  = -std=gnu17 -D_GNU_SOURCE -Irelay $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES))) \
            -DSCHEMA_FILE='"$(BUILD)/schema.sql"' -DSCHEMA_VERSION=$(words $(MIGRATIONS)) \
            -DSCHEMA_REVISION=$(firstword $(file < sql/revision))
LIBS      = $(shell pkg-config --libs $(PACKAGES)) -lunistring -lm -pthread

SOURCES      := $(wildcard relay/*/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
C_FILES      := $(wildcard relay/*/*.[ch] tests/*/*.[ch] docs/examples/c/*.c)
SQL_FILES    := $(wildcard sql/*.* sql/revision sql/functions/*/*.sql sql/views/*/*.sql sql/migrations/*/*.sql) $(MIGRATIONS)
objects       = $(patsubst %.c,$(BUILD)/%.o,$(1))

SUBMAKE  := $(MAKE) --no-print-directory -s -j$(JOBS)
NEED     := tests/support/install-packages
RUN_PY   := PYTHONPATH=tests $(PYTHON) -m
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: all install uninstall deb demo test test-programs test-integrations test-mutants test-tsan test-matrix soak fuzz lint revision format bench clean
.DELETE_ON_ERROR:

all: $(BUILD)/outbox-relay

$(BUILD)/outbox-relay: $(call objects,$(SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/unit-tests: $(call objects,$(UNIT_SOURCES) $(wildcard relay/base/*.c relay/core/*.c relay/config/*.c) relay/db/url.c)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(shell pkg-config --libs check)

FUZZED := $(wildcard relay/base/*.c relay/config/*.c) relay/core/backoff.c relay/core/death.c relay/core/message.c \
          relay/db/url.c relay/broker/table.c
$(FUZZ_TARGETS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(call objects,$(FUZZED))
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/ceiling: $(call objects,tests/bench/ceiling.c)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lrabbitmq

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/relay/http/assets.o: $(wildcard relay/http/page/*)
$(BUILD)/relay/db/schema.o: $(BUILD)/schema.sql
$(BUILD)/schema.sql: sql/bundle $(SQL_FILES)
	@mkdir -p $(@D)
	sql/bundle $(MIGRATIONS) > $@

# The tests of upgrades need the program as a later release would be: the same, with one more migration.
NEXT_MIGRATIONS := $(MIGRATIONS) tests/support/next_migration.sql
$(BUILD)/next/outbox-relay: $(filter-out %/db/schema.o,$(call objects,$(SOURCES))) $(SQL_FILES) $(NEXT_MIGRATIONS)
	$(MAKE) -s BUILD=$(@D) MIGRATIONS='$(NEXT_MIGRATIONS)' $(@D)/relay/db/schema.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(@D)/relay/db/schema.o $(LIBS)

# They also need the program as it was released, which is built from the repository's history.
RELEASED        := build/released/outbox-relay
RELEASED_COMMIT := 56d14bf0c27f98432ed2d5291fdeb273678e5c1e
$(RELEASED):
	@git cat-file -e '$(RELEASED_COMMIT)^{commit}' 2> /dev/null || { \
	    echo "Release 0.1.0 is built from commit $(RELEASED_COMMIT), which is not in this copy's history."; \
	    echo "Use a git clone, and if it is a shallow one, run 'git fetch --unshallow'."; exit 1; } >&2
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(RELEASED_COMMIT) Makefile relay sql | tar -x -C $(@D)/source
	$(MAKE) -s -C $(@D)/source BUILD=build CFLAGS=-O1 WERROR=
	cp $(@D)/source/build/outbox-relay $@

$(BUILD)/outbox-relay.1: deploy/man/commands $(BUILD)/outbox-relay
	$^ > $@.scd && scdoc < $@.scd > $@

$(BUILD)/outbox-relay.conf.5: deploy/man/settings docs/configuration.md
	@mkdir -p $(@D)
	$^ > $@.scd && scdoc < $@.scd > $@

ROOT := $(DESTDIR)$(PREFIX)
install: $(BUILD)/outbox-relay $(BUILD)/schema.sql $(BUILD)/outbox-relay.1 $(BUILD)/outbox-relay.conf.5
	install -D -t '$(ROOT)/bin' $(BUILD)/outbox-relay
	install -Dm644 -t '$(ROOT)/share/outbox-relay' $(BUILD)/schema.sql config/outbox-relay.conf \
	    deploy/monitoring/alerts.yml deploy/monitoring/dashboard.json
	install -Dm644 -t '$(ROOT)/share/doc/outbox-relay' docs/*.md docs/*.png
	cp -R docs/examples '$(ROOT)/share/doc/outbox-relay'
	install -Dm644 -t '$(ROOT)/share/man/man1' $(BUILD)/outbox-relay.1
	install -Dm644 -t '$(ROOT)/share/man/man5' $(BUILD)/outbox-relay.conf.5
	install -Dm644 deploy/completion.bash '$(ROOT)/share/bash-completion/completions/outbox-relay'
	install -Dm644 deploy/systemd/sysusers.conf '$(ROOT)/lib/sysusers.d/outbox-relay.conf'
	sed 's|/usr/bin/|$(PREFIX)/bin/|; s|/etc/|$(SYSCONFDIR)/|' deploy/systemd/outbox-relay.service \
	    | install -Dm644 /dev/stdin '$(DESTDIR)$(UNITDIR)/outbox-relay.service'
	test -e '$(DESTDIR)$(SYSCONFDIR)/outbox-relay.conf' \
	    || install -Dm640 -t '$(DESTDIR)$(SYSCONFDIR)' config/outbox-relay.conf

# The settings stay.
uninstall:
	rm -rf '$(ROOT)/bin/outbox-relay' '$(ROOT)/share/outbox-relay' '$(ROOT)/share/doc/outbox-relay' \
	    '$(ROOT)/share/man/man1/outbox-relay.1' '$(ROOT)/share/man/man5/outbox-relay.conf.5' \
	    '$(ROOT)/share/bash-completion/completions/outbox-relay' '$(ROOT)/lib/sysusers.d/outbox-relay.conf' \
	    '$(DESTDIR)$(UNITDIR)/outbox-relay.service'

deb:
	@$(NEED) build deb
	deploy/debian/build $(BUILD)

test-programs: $(BUILD)/outbox-relay $(BUILD)/next/outbox-relay $(RELEASED) $(BUILD)/unit-tests

demo:
	@$(NEED) build test
	@$(SUBMAKE) all
	@$(RUN_PY) demo

test:
	@$(NEED) build test
	@$(SUBMAKE) BUILD=build/asan CFLAGS='$(SANITIZE)' WERROR=-Werror test-programs
	build/asan/unit-tests
	TEST_BUILD=build/asan $(RUN_PY) pytest $(PYTEST_ARGS)

test-integrations:
	@$(NEED) build test integrations
	@$(SUBMAKE) BUILD=build/asan CFLAGS='$(SANITIZE)' WERROR=-Werror test-programs
	TEST_BUILD=build/asan $(RUN_PY) pytest $(or $(PYTEST_ARGS),tests/integrations)

test-mutants:
	@$(NEED) build test
	@$(SUBMAKE) BUILD=build/mutants build/mutants/unit-tests
	$(PYTHON) tests/unit/mutants.py build/mutants

THREADED := daemon retry http console inbox dead_letters
test-tsan:
	@$(NEED) build test
	@$(SUBMAKE) BUILD=build/tsan CFLAGS='-O1 -g -fsanitize=thread' build/tsan/outbox-relay build/tsan/next/outbox-relay
	TEST_BUILD=build/tsan $(RUN_PY) pytest $(or $(PYTEST_ARGS),$(THREADED:%=tests/e2e/test_%.py))

# Each target keeps its corpus, and any input that fails it, under build/fuzz.
fuzz:
	@$(NEED) build fuzz
	@$(SUBMAKE) BUILD=build/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(FUZZ_TARGETS:%=build/fuzz/fuzz-%)
	@for target in $(FUZZ_TARGETS); do \
	    mkdir -p build/fuzz/corpus/$$target; \
	    build/fuzz/fuzz-$$target -max_total_time=$(FUZZ_SECONDS) -timeout=10 -dict=tests/fuzz/fuzz.dict \
	        -artifact_prefix=build/fuzz/$$target- build/fuzz/corpus/$$target 2> build/fuzz/$$target.log \
	        || { tail -n 50 build/fuzz/$$target.log; exit 1; }; \
	    echo "$$target: $$(tail -n 1 build/fuzz/$$target.log)"; \
	done

test-matrix:
	@$(NEED) build test
	@$(SUBMAKE) BUILD=build/asan CFLAGS='$(SANITIZE)' WERROR=-Werror test-programs
	TEST_BUILD=build/asan PYTHONPATH=tests tests/support/matrix $(PYTHON) -m pytest $(PYTEST_ARGS)

# Without sanitizers, whose quarantine would hide whether memory stays flat.
soak:
	@$(NEED) build test
	@$(SUBMAKE) all
	@$(RUN_PY) soak $(SOAK_ARGS)

lint:
	@$(NEED) build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	@$(SUBMAKE) BUILD=build/lint WERROR=-Werror all build/lint/ceiling
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(INCLUDES) -fno-caret-diagnostics
	$(PYTHON) -m flake8
	shellcheck .ci/run sql/bundle tests/lint/layers tests/lint/javascript tests/support/matrix $(NEED) \
	    deploy/completion.bash deploy/man/* deploy/debian/build deploy/debian/post* deploy/debian/prerm
	tests/lint/javascript
	$(RUN_PY) lint.sql build/lint/schema.sql
	tests/lint/layers
	@test "$$(sql/bundle --checksum)" = $(lastword $(file < sql/revision)) \
	    || { echo "the functions or views have changed: run 'make revision'"; exit 1; }

# Numbers the functions and views, so that an older build's migrate does not put its own back.
revision:
	@echo $$(($(firstword $(file < sql/revision)) + 1)) "$$(sql/bundle --checksum)" > sql/revision

format:
	@clang-format -i $(C_FILES)

bench:
	@$(NEED) build test bench
	@$(SUBMAKE) all $(BUILD)/ceiling $(RELEASED)
	@$(RUN_PY) bench $(BENCH_ARGS)

clean:
	rm -rf build

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(UNIT_SOURCES) $(wildcard tests/fuzz/*.c))
