# shellcheck shell=bash
# Completion for highwater and highwaterd. Commands, options and choices come from their --help.

_highwater_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

# _highwater_options COMMAND...: a line for each, such as "-j, --jobs=N" or "-r=SECONDS"
_highwater_options() {
	ARGP_HELP_FMT=rmargin=2000,opt-doc-col=80 "$@" --help 2>/dev/null |
		sed -nE '/^(  -[^-]|      --)/ { s/^ +//; s/  .*//; s/^(-.) /\1=/; p }'
}

# _highwater_argument OPTIONS FLAG: the name of its argument. Fails if it takes none.
_highwater_argument() {
	local line

	while read -r line; do
		if [[ $line == *=* && " ${line/[,=]/ }" =~ \ "$2"[\ =] ]]; then
			echo "${line#*=}"
			return
		fi
	done <<<"$1"
	return 1
}

_highwater_value() {
	case $1 in
	FILE | PROGRAM | TEMPLATE) _filedir ;;
	DIR | PATH) _filedir -d ;;
	USER) _highwater_offer -u ;;
	[a-z]*\|*) _highwater_offer -W "${1//|/ }" ;;
	esac
}

# After the flags of a command that runs jobs comes the job's own command, and after ::: its items.
_highwater_job() {
	local i

	[[ " ${words[*]:0:cword} " != *" :::"* ]] || { _filedir; return 0; }
	for ((i = 2; i <= cword; i++)); do
		if ((i < cword)) && [[ ${words[i]} == -- ]]; then
			((++i))
		elif [[ ${words[i]} == -* ]]; then
			! _highwater_argument "$1" "${words[i]}" >/dev/null || ((++i))
			continue
		fi

		# bash has also split COMP_WORDS at each = and :, so the place is counted from the end.
		_command_offset $((COMP_CWORD - (cword - i)))
		return 0
	done
	return 1
}

_highwater() {
	local cur prev words cword split options argument command=("$1")

	_init_completion -s -n : || return
	if [[ $1 != *highwaterd ]]; then
		if ((cword == 1)); then
			_highwater_offer -W "--help --version $("$1" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')"
			return
		fi
		command+=("${words[1]}")
	fi

	options=$(_highwater_options "${command[@]}")
	if [[ ${command[1]:-} =~ ^(run|parallel|exec|build|submit)$ ]] && _highwater_job "$options"; then
		return
	elif argument=$(_highwater_argument "$options" "$prev"); then
		_highwater_value "$argument"
	elif [[ $cur == -* && $split != true ]]; then
		_highwater_offer -W "$(sed 's/^-., //; s/=.*//' <<<"$options")"
	elif [[ ${command[1]:-} == control ]]; then
		[[ $prev != control && $prev != +([0-9]) ]] || _highwater_offer -W 'jobs budget drain cancel'
	else
		_filedir
	fi
}

complete -F _highwater highwater highwaterd
