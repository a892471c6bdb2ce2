# shellcheck shell=bash disable=SC2207
# Bash completion for diff1d. Commands, keys and examples come from the program itself.

_diff1d_keys() {
    "$1" run --help | awk '/^  \[/ { section = substr($1, 2, length($1) - 2) }
        /^    [a-z]/ && section !~ /NAME/ { sub(/\(.*/, "", $1); print section "." $1 "=" }'
}

_diff1d() {
    local program=${1/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words=""
    if ((COMP_CWORD == 1)); then
        words="$("$program" --help | awk '/^  diff1d/ { print $2 }') --help --version"
    elif [[ $word == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null | grep -oE -- ' --[a-z]+')
    elif [[ $command == example ]]; then
        words=$("$program" example | awk '{ print $1 }')
    elif [[ $word == = || $3 =~ ^(=|-o|--output)$ || " ${COMP_WORDS[*]:1:COMP_CWORD-1}" != *[./]* ]]; then
        return 0 # A value, or the file that keys come after.
    elif [[ $command == resume ]]; then
        words="time.end= time.steps= run.device= run.threads= run.gpu_memory="
    elif [[ $command =~ ^(run|fit|check|converge)$|[./] ]]; then
        words=$(_diff1d_keys "$program")
    fi
    COMPREPLY=($(compgen -W "$words" -- "$word"))
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

# With no match, bash offers files.
complete -o default -F _diff1d diff1d
