# shellcheck shell=bash
# Bash completion for rtscope and stgrun. It needs the bash-completion package.

_rtscope_shared_flags='--leak-report --leak-exitcode= --ignore= --ignore-file= --fragmentation
    --blackholes --sanity --hide-addresses --values --json= --html= --folded= --thunk-graph=
    --work-stack= --sarif= --record --max-live= --metrics= --eventlog= --report-every=
    --source= -hT -hc -hi -hr -R -L -i -Da --help'

# A flag that wants a value gets no space after it.
_rtscope_offer() {
    mapfile -t COMPREPLY < <(set -f; compgen -W "$1" -- "$cur")
    [[ ${COMPREPLY[0]-} != @(*=|-[RLiAMKD]) ]] || compopt -o nospace
}

# Completes what follows "--flag=".
_rtscope_value() {
    case $prev in
    --ignore)
        _rtscope_offer 'lost-blocks thunk-chain growth stable-pointers threads stack
            pinned-fragmentation blackhole-contention foreign-memory over-budget' ;;
    --leak-report | --json | --html | --folded | --thunk-graph | --save | --exe) _filedir ;;
    --source) _filedir -d ;;
    --metrics | --eventlog | --sarif | --ignore-file) _filedir ;;
    esac
}

_rtscope() {
    local cur prev words cword split i
    _init_completion -s -n : || return
    if ((cword == 1)); then
        _rtscope_offer 'run attach core report query explore diff --help --version'
        return
    fi
    local -A own=([run]='--passive --save= --only=' [attach]='--passive --save= --duration=' [core]=--exe=
        [report]=--replay)
    local -A only=([query]='--json= --limit= --held-by= --hide-addresses --passive --exe= --source=
        --help'
        [explore]='--passive --exe= --source= --help'
        [diff]='--json= --limit= --tolerance= --leak-exitcode= --exe= --source= --help')
    local operands=0
    for ((i = 2; i < cword; i++)); do
        [[ ${words[i]} == -* ]] || ((++operands))
    done
    if [[ ${words[1]} == run ]]; then
        ((operands == 0)) || { _filedir; return; } # the program's own arguments
    fi
    if [[ $split == true ]]; then
        _rtscope_value
    elif [[ $cur == -* ]]; then
        _rtscope_offer "${only[${words[1]}]-$_rtscope_shared_flags ${own[${words[1]}]-}}"
    else
        case ${words[1]} in
        run) compopt -o filenames; mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
        attach) _pids ;;
        core | explore | diff) _filedir ;;
        query)
            ((operands != 0)) || _filedir
            ((operands != 1)) || _rtscope_offer 'census sites largest holders instances show
                retained referrers path find threads waste' ;;
        report) _filedir json ;;
        esac
    fi
}

_stgrun() {
    local cur prev words cword split word section=
    _init_completion -s -n : || return
    for word in "${words[@]:1:cword-1}"; do
        [[ $word != [+-]RTS ]] || section=$word
    done
    if [[ $section == +RTS && $split == true ]]; then
        _rtscope_value
    elif [[ $section == +RTS ]]; then
        _rtscope_offer "$_rtscope_shared_flags -A -M -K -N -s -l -D -Db -Dg -Ds -Dt -DS -DZ -? -RTS"
    elif [[ $cur == +* ]]; then
        _rtscope_offer +RTS
    elif ((cword > 1)); then
        _filedir
    elif [[ $cur == -* ]]; then
        _rtscope_offer '--help --version'
    else
        _filedir stg
    fi
}

complete -F _rtscope rtscope
complete -F _stgrun stgrun
