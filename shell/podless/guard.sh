# bash carries on after a command that it cannot find, and a validator would then allow what it never checked. These
# functions record such a command for podless, even if the script discards stderr. podless sources this file at the top
# of each script.

if [ -z "${BASH_VERSION-}" ] || [ -n "${_podless_guard-}" ]; then return 0; fi
_podless_guard=on
_podless_stand_ins=${BASH_SOURCE[0]%/*/*}/bin

# After `env -i`, only the descriptor that _podless_launch opened still leads to the record.
_podless_record() {
  if [[ ${PODLESS_NOT_FOUND-} ]]; then echo "$1" >>"$PODLESS_NOT_FOUND"; else echo "$1" >&97; fi
}

# bash calls this for a name that is not on PATH. It is inherited, unless the environment was cleared.
if ! declare -F command_not_found_handle >/dev/null; then
  command_not_found_handle() { _podless_record "$1"; return 127; }
fi

# Takes a program and its arguments. For a shell, its script must be there too.
_podless_require() {
  type -P -- "$1" >/dev/null || _podless_record "$1"
  case ${1##*/} in bash | sh) shift ;; *) return 0 ;; esac
  while (($#)); do
    case $1 in
      --*file) shift 2 || break ;;
      --*) shift ;;
      -*[cs]*) break ;;
      [-+]*[oO]) shift 2 || break ;;
      [-+]*) shift ;;
      *) [[ -e $1 ]] || type -P -- "$1" >/dev/null || _podless_record "$1"; break ;;
    esac
  done
}

# Takes a status and a program. A 127 from kubectl is about a program in a container.
_podless_exited() {
  if [[ $1 == 127 && ${2##*/} != kubectl ]]; then _podless_record "127:${2##*/}"; fi
}

_podless_is_builtin() {
  [[ $1 != */* && $(type -t -- "$1") == builtin ]]
}

_podless_in_system_folder() {
  case ${1%/*} in /bin | /sbin | /usr/bin | /usr/sbin | /usr/local/bin | /usr/local/sbin) ;; *) return 1 ;; esac
}

# Whether a path leads past the stand-in that podless has for a program such as env or timeout.
_podless_is_real_launcher() {
  _podless_in_system_folder "$1" && [[ ${1##*/} != kubectl && -x $_podless_stand_ins/${1##*/} ]]
}

# Checks a command's name in a subshell, just before the command runs as it was written. It is for a name in a variable,
# which may be a builtin such as `source` or `return` that would act differently inside _podless_run.
_podless_check() {
  local line=
  if [[ ${1-} == exec ]]; then
    shift
    if [[ ${1--} != -* ]]; then _podless_require "$@"; fi
  elif [[ ${1-} == command ]]; then
    shift
  elif declare -F -- "${1-}" >/dev/null; then
    return 0
  fi
  if [[ ${1-} == bash || ${1-} == sh ]]; then _podless_require "$@"; fi
  if [[ ${1-} != */* ]]; then return 0; fi
  _podless_require "$@"
  # This machine has programs there that Lambda lacks.
  if _podless_in_system_folder "$1" && ! PATH=${PODLESS_SYSTEM_PATH-$PATH} type -P -- "${1##*/}" >/dev/null; then
    _podless_record "$1"
  elif _podless_is_real_launcher "$1"; then
    _podless_record "launcher:$1"
  fi
  read -rn 200 line 2>/dev/null <"$1" || true
  if [[ $line =~ ^#!\ *(/usr/bin/env\ +(-S\ +)?)?([^\ =-][^\ =]*)(\ |$) ]]; then
    _podless_require "${BASH_REMATCH[3]}"
  fi
}

# Runs a program that is given by its path or by `$(…)`, or a shell. The first argument is "wait", or "exec" for a
# command in the background, where $! must be the program's own id.
_podless_run() {
  # A `$(…)` that prints nothing leaves its own status.
  case $# in 1) return ;; esac
  # These would act on this function, and not on the script.
  case $2 in declare | local | typeset | set | shift | return) _podless_record "builtin:$2" ;; esac
  if [[ $2 == exec || $2 == command ]] && _podless_is_real_launcher "${3-}"; then
    set -- "$1" "$2" "$_podless_stand_ins/${3##*/}" "${@:4}"
  fi
  # Lambda's programs are found by name, wherever this machine has them.
  if _podless_in_system_folder "$2"; then
    set -- "$1" "$(PATH=${PODLESS_PATH-$PATH} type -P -- "${2##*/}" || echo "${2##*/}")" "${@:3}"
  fi
  if declare -F -- "$2" >/dev/null || { [[ $2 != exec && $2 != command ]] && _podless_is_builtin "$2"; }; then
    "${@:2}"
  else
    if [[ $2 != exec && $2 != command ]]; then
      _podless_require "${@:2}"
    elif [[ ${3--} != -* ]] && ! _podless_is_builtin "$3"; then
      _podless_require "${@:3}"
    fi
    if [[ $1 == exec && $2 != exec && $2 != command ]]; then exec "${@:2}"; fi
    "${@:2}" || { set -- "$?" "$2"; _podless_exited "$@"; return "$1"; }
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
        _podless_require "${@:i}"
        if _podless_is_real_launcher "${!i}"; then set -- "${@:1:i-1}" "$_podless_stand_ins/${!i##*/}" "${@:i+1}"; fi
        exec -a "$name" "$@"
        ;;
    esac
  done
  (exec -a "$name" "$@" 97>>"${PODLESS_NOT_FOUND:-/dev/null}")
  i=$?
  _podless_exited "$i" "$name"
  return "$i"
}
