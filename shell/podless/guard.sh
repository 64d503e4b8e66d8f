# bash carries on after a command that it cannot find, and a validator would then allow what it never checked. These
# functions record such a command for podless, even if the script discards stderr. podless sources this file at the top
# of each script.

if [ -z "${BASH_VERSION-}" ] || [ -n "${_podless_guard-}" ]; then return 0; fi
_podless_guard=on

# After `env -i`, only the descriptor that _podless_launch opened still leads to the record.
_podless_record() {
  if [[ ${PODLESS_NOT_FOUND-} ]]; then echo "$1" >>"$PODLESS_NOT_FOUND"; else echo "$1" >&97; fi
}

# bash calls this for a name that is not on PATH. It is inherited, unless the environment was cleared.
if ! declare -F command_not_found_handle >/dev/null; then
  command_not_found_handle() { _podless_record "$1"; return 127; }
fi

_podless_require() {
  type -P -- "$1" >/dev/null || _podless_record "$1"
}

# Takes a status and a program, and returns the status. A 127 from kubectl is about a program in a container.
_podless_failed() {
  if [[ $1 == 127 && ${2##*/} != kubectl ]]; then
    _podless_require "$2"
    _podless_record "127:${2##*/}"
  fi
  return "$1"
}

# Runs a command that the handler cannot see, such as a path. The first argument is "wait", or "exec" for a command in
# the background, where $! must be the program's own id. A local variable here would hide one from a hook's function.
_podless_run() {
  case ${2-} in
    return | break | continue | shift | local) _podless_record "builtin:$2"; return 127 ;;
    exec) [[ ${3--} == -* ]] || _podless_require "$3" ;;
    command) [[ ${3-} != */* ]] || _podless_require "$3" ;;
    /bin/* | /sbin/* | /usr/bin/* | /usr/sbin/* | /usr/local/bin/* | /usr/local/sbin/*)
      # Lambda's programs are found by name, wherever this machine has them. It has no others.
      set -- "$1" "$(PATH=${PODLESS_PATH-$PATH}; type -P -- "${2##*/}" || echo "${2##*/}")" "${@:3}" ;;
  esac
  # "||" would switch errexit off in the shell code that these run.
  if declare -F -- "${2-}" >/dev/null || [[ ${2-} =~ ^(eval|source|[.]|command)$ ]]; then
    "${@:2}"
  elif [[ $1 == exec && $(type -t -- "${2-}") == file ]]; then
    exec "${@:2}"
  else
    "${@:2}" || _podless_failed "$?" "${2-}"
  fi
}

# Stands in for a program that starts another one, such as env or timeout. Takes the real one's path and its arguments.
# Where these show what will run, it checks that and becomes the real one, so that signals reach it.
_podless_launch() {
  local i name=${1##*/} duration=
  for ((i = 2; i <= $#; i++)); do
    case $name:${!i} in
      env:-u | nice:-n | stdbuf:-[ioe] | timeout:-[ks] | timeout:--signal | timeout:--kill-after) ((i++)) ;;
      env:PATH=*) break ;;
      *:-- | env:[!-]*=* | nice:-[n0-9]* | stdbuf:-[ioe]* | timeout:-[ksv]*) ;;
      timeout:--*=* | timeout:--foreground | timeout:--preserve-status) ;;
      *:-*) break ;;
      *)
        if [[ $name == timeout && ! $duration ]]; then duration=${!i}; continue; fi
        _podless_require "${!i}"
        exec -a "$name" "$@"
        ;;
    esac
  done
  (exec -a "$name" "$@" 97>>"${PODLESS_NOT_FOUND:-/dev/null}") || _podless_failed "$?" "$name"
}
