#!/usr/bin/env bats
# The manual, the man pages, the sample configuration and the completion agree with the programs.
# shellcheck disable=SC2154,SC2016

load helpers
load examples

# completions WORD...: what bash offers for the last word
completions() {
	bash -c 'source /usr/share/bash-completion/bash_completion && source "$0"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) line=$* && COMP_LINE=${line// = /=} COMP_POINT=${#COMP_LINE}
		_highwater "$1" "${*: -1}" "${*: -2:1}" 2>/dev/null
		printf "%s\n" "${COMPREPLY[@]}"' "$ROOT/tools/packaging/completion.bash" "$@" | sort -u
}

# The man page with this name, as a reader sees it.
man_page() {
	"$ROOT/tools/packaging/add-options" "$ROOT/build" <"$ROOT/docs/man/$1.scd" | scdoc >"$1"
	LC_ALL=C MANWIDTH=1000 man --nh -l "$1"
}

# same_options PAGE-TEXT SECTION COMMAND...
same_options() {
	"${@:3}" --help | grep -oP '^(  -\w,|     ) \K--[\w-]+|^  \K-\w(?= )' | sort -u >help
	grep -qx -- --help help
	completions "${@:3}" - | diff help -
	sed -n "/^$2\$/,/^[A-Z]/p" "$1" | grep -oP '^ {7}(-\w, |As above: )?\K--[\w-]+|\G, \K--[\w-]+|^ {7}\K-\w(?= |$)' | sort -u | diff help -
}

@test "the examples of the README and the manual run" {
	run -1 grep -P '^```sh (?!(guest|cluster|host)$)' "$ROOT"/README.md "$ROOT"/docs/*.md
	run_all_examples
}

@test "the page on bpftool names every map, and only fields that exist" {
	grep -rohP '^} \Khw_\w+(?=.*SEC\(".maps"\))' "$ROOT/bpf" | sort -u >maps
	grep -oP '`\K\w+(?=`)' "$ROOT/docs/bpftool.md" | sort -u >named
	grep -qx hw_jobs maps
	comm -23 maps named | diff /dev/null -
	grep -ohP '\w+(?=(\[\d+\])?[,;])' "$ROOT"/include/*_abi.h | sort -u - maps | comm -13 - named | diff /dev/null -
}

@test "every link in the manual leads to a page and a heading" {
	for page in "$ROOT"/*.md "$ROOT"/docs/*.md; do
		while IFS='#' read -r file heading; do
			file=${page%/*}/${file:-${page##*/}}
			[[ -e $file ]] || echo "$page: $file"
			[[ -z $heading ]] || sed -nE '/^#+ / { s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; p }' "$file" | grep -qix -- "$heading" ||
				echo "$page: $file#$heading"
		done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
	done | diff /dev/null -
}

@test "--help, the man pages and the completion list the same options" {
	man_page highwater.1 >page
	completions highwater '' | grep -v '^--' >commands
	grep -qx simulate commands
	while read -r command; do
		same_options page "${command^^}" highwater "$command"
	done <commands
	man_page highwaterd.8 >page
	same_options page OPTIONS highwaterd
}

@test "the completion knows values, and where the job's command begins" {
	touch items.txt
	[[ $(completions highwater run --sensor '' | xargs) == "auto bpf poll" ]]
	[[ $(completions highwater run --sensor = b) == bpf ]]
	[[ $(completions highwater run -a ite) == items.txt ]]
	[[ $(completions highwater run -j 2 --res | xargs) == "--reserve --results --resume --resume-failed --resume-missing" ]]
	[[ $(completions highwater control dr) == drain ]]
	[[ $(completions highwater exec --mem 1G -- sha256su) == sha256sum ]]
	[[ $(completions highwater run sha256su) == sha256sum ]]
	[[ $(completions highwater run -- wc ::: ite) == items.txt ]]
}

@test "every key of the sample configuration is valid, and is in the man page" {
	sed -E 's/^#(\w+ = )/\1/' "$ROOT/tools/packaging/highwater.conf" >uncommented
	run highwater admit --config uncommented
	((status <= 1))
	man_page highwater.conf.5 >page
	grep -oP '^\w+' uncommented | while read -r key; do
		grep -qw "$key" page || { echo "the man page lacks $key" && false; }
	done
}
