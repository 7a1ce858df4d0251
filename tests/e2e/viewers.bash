# shellcheck shell=bash disable=SC2154 # helpers.bash sets ROOT, MIB and WORK

# status_is JQ-CONDITION [PREFIX...]: keeps what it has seen in the file seen
status_is() {
	"${@:2}" highwater status --json >seen && jq -e "def mib: . / $MIB; $1" seen >/dev/null
}

# metric NAME: its value in the file *.prom
metric() {
	awk -v "name=highwater_$1{" 'index($0, name) == 1 { print $NF }' ./*.prom
}

metric_is() {
	[[ $(metric "$1" 2>/dev/null) == "$2" ]]
}
