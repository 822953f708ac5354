# shellcheck shell=bash
# Completion for all five commands. Options are read from --help, so they cannot go stale.

_dbgproxy_words() {
	local command=$1 word=$2 previous=$3
	if [[ $word == -* ]]; then
		"$command" --help | grep -oE -- '--[a-z][a-z0-9-]*'
		return
	fi
	case ${command##*/},$COMP_CWORD,$previous in
	dbgreport,*,--format) echo report script folded flamegraph pprof json ;;
	dbgproxy,1,*) echo run setup ;;
	dbgcache,1,*) echo status list import export verify gc forget pin unpin doctor ;;
	esac
}

_dbgproxy() {
	mapfile -t COMPREPLY < <(compgen -W "$(_dbgproxy_words "$@")" -- "$2")
}

complete -o default -F _dbgproxy dbgproxy dbgprefetch dbgreport dbgcache dbgaddr2line
