# Completion for outbox-relay. It asks the program's own --help, so it knows every command and option.

_outbox_relay() {
    local program=$1 current=$2 previous=$3 help word path='' choices
    help=$("$program" --help 2>/dev/null) || return
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == [a-z]* && $help == *$'\n'"  $path$word "* ]]; then
            path+="$word "
        fi
    done
    # shellcheck disable=SC2086 # the path is one or two words
    help=$("$program" $path --help 2>/dev/null)

    if [[ $previous == -c || ($previous == --* && $help == *" $previous FILE "*) ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$current")
        return
    elif [[ $current == -* ]]; then
        choices=$(sed -n '/^Options:/,/^$/s/^.\{6\}\(--[a-z-]*\).*/\1/p' <<<"$help")
    else
        choices=$(sed -n "/^Commands:/,/^\$/s/^  $path\([a-z]*\) .*/\1/p" <<<"$help" | uniq)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -F _outbox_relay outbox-relay
