#!/usr/bin/env bats
# What a run says afterwards about the memory that it needs.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# report_is JQ-CONDITION [OPTION...]
report_is() {
	highwater report --json "${@:2}" >report.json || true
	jq -e "def mib: . / $MIB; $1" report.json >/dev/null || { cat report.json && false; }
}

# steps MIB...: a Makefile with a step of each size, named s1 and so on
steps() {
	printf '.PHONY: %s\n' "$(seq -s ' ' -f 's%g' $#)" >Makefile
	printf 'all: %s\n%s:\n\t@PATH=tools:$$PATH highwater submit $@\n' "$(seq -s ' ' -f 's%g' $#)"{,} >>Makefile
	for ((i = 1; i <= $#; i++)); do
		stand_in s$i "exec hog touch ${!i} sleep 300"
	done
}

# bats test_tags=poll
@test "a build finishes in the least budget that it names, and waits for nothing in the other" {
	steps 30 90 40 60 20 20
	hw build -j 3 --budget 130M -- make -j
	[[ ${stderr_lines[-3]} =~ hungriest:\ s2\ \(9.\ MiB\),\ s4\ \(6.\ MiB\),\ s3\ \(4.\ MiB\)$ ]]
	trace_has 'did("irreversible") == []'
	report_is '.sizing | (.min_budget_bytes | mib | . > 90 and . < 115) and (.full_speed_budget_bytes | mib | . > 190 and . < 320)'
	read -r least full < <(jq -r ".sizing | \"\(.min_budget_bytes / $MIB) \(.full_speed_budget_bytes / $MIB)\"" report.json)
	[[ ${stderr_lines[-2]} == *"a budget of $least MiB to finish, and $full MiB for nothing to wait at -j 3" ]]
	[[ $(highwater report) == *"a budget of $least MiB to finish"*"hungriest steps"*" s2"*"other machines"* ]]
	report_is '.sizing.min_budget_bytes as $least | (.what_if | map(select(.change == "budget").value)) + (.sizing.machines | map(.budget_bytes)) | min >= $least'

	hw build -j 3 --budget "${least}M" -- make -j
	((status == 0))
	hw build -j 3 --budget "${full}M" -- make -j
	trace_has 'did("pause") + did("stop") + (did("hold") | map(select(.reason == "reservation"))) == []'
	hw build -j 3 --budget 70M -- make -j
	[[ $status == 2 && ${stderr_lines[-2]} == *"a budget of more than "* ]]
	report_is '.sizing.is_lower_bound and .sizing.machines == [] and (.what_if | length > 0 and all(.caveat))'
}

@test "processes that wait for each other, and small ones, count as they were seen together" {
	chain='hog touch 100 mark 1 await 3 & hog await 1 touch 100 mark 2 await 3 & hog await 2 touch 100 sleep 200 mark 3; wait'
	hw build -- sh -c "$chain"
	report_is '.sizing.min_budget_bytes | mib | . > 300 and . < 340'
	rm 1 2 3
	hw build --budget "$(jq .sizing.min_budget_bytes report.json)B" -- sh -c "$chain"
	((status == 0))

	hw build -- sh -c 'for i in 1 2 3 4; do hog touch 20 mark small await go & done; until [ $(wc -l <small) = 4 ]; do sleep 0.1; done; sleep 0.2; touch go; wait'
	report_is '(.command | contains("small")) and (.sizing.min_budget_bytes | mib | . > 80 and . < 100)'
	mv report.json before
	hw build -- hog touch 150 sleep 200
	run -1 highwater report --compare before --max-growth 20%
	[[ $output == *"(the least budget)"* ]]
}

@test "a batch names its needs unless its jobs are small, and a reservation counts in full" {
	hw run -j 2 -- hog touch ::: 20 50 30 25
	[[ ${stderr_lines[-3]} == *"hungriest: 50 ("*"), 30 ("*"), 25 ("*")" ]]
	report_is '(.hungriest | map(.name)) == ["50", "30", "25", "20"] and (.sizing.min_budget_bytes | mib | . > 50 and . < 60)'
	hw run -j 2 --mem 100M -- hog touch ::: 20 20
	[[ ${stderr_lines[-2]} == *"a budget of 100 MiB to finish, and 220 MiB "* ]]
	hw run echo ::: a b
	((${#stderr_lines[@]} == 2))
}

@test "--compare takes a report whose jobs were too short to be measured" {
	hw run -- hog touch ::: 20
	highwater report --json | jq '.hungriest[].peak_bytes = 0 | .sizing.min_budget_bytes = 0' >before
	run -1 highwater report --compare before --max-growth 20%

	sabotage load
	hw run --state short -- true ::: a b
	highwater report --state short --compare before --max-growth 20%
}

@test "--compare names the steps that have grown, and --max-growth fails on them" {
	steps 20 20 20 20 20 20 20 20 20 20 20 60
	hw build -j 4 --joblog joblog -- make -j
	[[ $(cut -f 7,9 joblog | sort -V | sed -n '1,2p;$p' | xargs) == "0 s1 0 s2 Exitval Command" ]]
	(($(awk '$9 == "s12" { print $10 }' joblog) > 60 * MIB))
	report_is '(.hungriest | length) == 12 and .growth == null'
	mv report.json before
	run -0 highwater report --compare before --max-growth 0%
	[[ $output == *"No step has grown"* ]]

	steps 20 40 20 20 20 20 20 20 20 20 10 70 30 100
	hw build -j 4 -- make -j
	report_is '.growth | map([.name, .is_new]) == [["s14", true], ["s2", false], ["s12", false]]' --compare before
	run -0 highwater report --compare before
	[[ $output == *"What has grown"*" new "*" s14"*" s2"* ]]
	run -1 --separate-stderr highwater report --compare before --max-growth 50% --markdown
	[[ $stderr == *"2 steps have grown by more than 50%"* && $output == *'| +9'?'% | `s2` |'* ]]
	sed '1s/^/\xef\xbb\xbf/; s/$/\r/' before >windows
	run -0 highwater report --compare windows --max-growth 150

	steps 200
	hw build --budget 28M -- make -j
	run -1 highwater report --compare before --max-growth 150%
	[[ $output == *"What has grown"*" over "*" s1"* ]]

	for bad in missing summary Makefile; do
		run --separate-stderr highwater report --compare $bad
		refused 255 "--compare: .*$bad"
	done
	run --separate-stderr highwater report --max-growth 5%
	refused 255 'needs --compare'
	mkdir empty
	run --separate-stderr highwater report --state empty --compare before
	refused 255 'no job'
}

@test "in Markdown, a job's name and output stay text" {
	hw run -- sh -c 'echo "$0" >&2; false' ::: $'a|b `c` \\| <img> @all\n# d'
	run -0 highwater report --markdown
	[[ ${lines[0]} == '## `sh -c '* ]]
	[[ $output == *$'\n| `a\\|b \\x60c\\x60 \\\\x7c <img> @all\\x0a# d` | `exit status 1` | `# d` |\n'* ]]
}
