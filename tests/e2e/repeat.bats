#!/usr/bin/env bats
# bats file_tags=poll:slow
# An attempt that is past the point of no return is paused, and never run again in silence.
# shellcheck disable=SC2154,SC2016

load helpers
load builds

# The older job needs the room as soon as the younger has written the file `young`.
OLD='hog mark old await young touch 90'
YOUNG='hog await old touch 90 mark young first await finish end'

has_decided() {
	grep -qsE '"do":"(stop|irreversible)"' trace
}

# contest COMMAND...: starts highwater with those two jobs, and lets both end after its decision
contest() {
	rm -f old young finish trace
	printf 'b\na\n' | tee data 'two words' sub/inner >kept.txt
	"$@"
	await has_decided
	await test -s young
	touch finish
	finish
	((status == 0))
}

start_line() {
	start run -j 2 --budget 150M --stop-on budget --verbose --shell bash "${@:2}" ::: "$OLD" "$1"
}

start_step() {
	start build -j 2 --budget 150M --verbose -- bash -c "highwater submit -- $OLD </dev/null & hog await old; $1 && wait \$!"
}

# was_spared JOB PATTERN
was_spared() {
	logged "$2, so it may be paused but will not be run again"
	trace_has "did(\"start\") | map(select(.job == $1)) | length == 1"
}

# The last attempt may take the test's own `touch finish` for its deed, so only the earlier ones count.
was_repeated() {
	trace_has "(map(.do == \"start\" and .job == $1) | indices(true)) as \$starts |
		(\$starts | length > 1) and (.[:\$starts[-1]] | did(\"irreversible\") == [])"
}

# bats test_tags=check
@test "a job that has changed a file that it was given is not run again, however it spells that" {
	mkdir sub
	for deed in 'sort -o data data' 'sort -odata <data' 'sort --output=data ./data' 'sed -i s/a/c/ "two words"' \
		'f=da; sed -i s/a/c/ ${f}ta' '(cd sub && sed -i s/a/c/ inner)' 'sed -i s/a/c/ d?t*' 'f=x/data.y; g=${f#*/}; sed -i s/a/c/ ${g%.*}' 'echo $(($(wc -l <data) * 2)) >data' \
		'[ -e new/data ] || { mkdir new; echo half >new/data; }' \
		"perl -e 'open F, q(+<), \"data\"; print F 1'" "sh -c 'echo 1 1<>\"\$1\"' - data" \
		'dd if=/dev/zero of=data count=1 conv=notrunc status=none'; do
		echo "$deed"
		contest start_line "$deed; $YOUNG"
		was_spared 2 "has changed '[^']*(data|words|inner)'"
	done
	contest start_line "gzip data; $YOUNG"
	was_spared 2 "has removed or renamed 'data'"
}

@test "a job that has changed its item, or a file in that folder, is not run again" {
	mkdir sub
	printf '#!/bin/sh\n[ "$1" != first ] || exec %s\nsed -i s/a/c/ $(find "$1"* -type f); exec %s\n' "$OLD" "$YOUNG" >edit
	chmod +x edit
	for item in kept.txt sub; do
		contest start run -j 2 --budget 150M --stop-on budget --verbose -- ./edit '{.}' ::: first "$item"
		was_spared 2 "has changed '(kept.txt|sub/inner)'"
	done
	contest start parallel -j 2 --budget 150M --stop-on budget --verbose ./edit ::: first data
	trace_has 'did("irreversible") | map(.job) == [2]'
}

@test "a job that has appended, or rewrites its input, is not run again, also inside a script" {
	mkdir sub
	printf 'exec 5>>hidden; echo 1 >&5; %s\n' "$YOUNG" >appends
	printf 'perl -e "open F, q(+<), shift; syswrite F, 1; system q(%s)" data data\n' "$YOUNG" >rewrites
	contest start_line "echo 1 >>new; $YOUNG"
	was_spared 2 "has appended to 'new'"
	[[ $(<new) == 1 ]]
	for deed in 'echo 1 | tee -a tee' 'echo 1 | dd of=dd oflag=append conv=notrunc status=none' 'echo 1 >>log-$(date +%F)' \
		'for f in a; do echo 1 >>"$f.log"; done'; do
		contest start_line "$deed; $YOUNG"
		was_spared 2 'appended to .*'
	done
	contest start_line 'sh appends'
	was_spared 2 "has appended to '.*/hidden'"
	contest start_line 'sh rewrites'
	was_spared 2 "has changed '.*/data'"
}

@test "a job that has used a pipe or an open file of its caller is not run again" {
	mkdir sub
	for deed in "echo 1 >&6" "read -r -u 7" "perl -e 'open F, q(<&=8); sysread F, \$_, 1'"; do
		contest start_line "$deed; $YOUNG" 6> >(cat >/dev/null 3>&-) 7< <(echo line) 8<"$ROOT/README.md"
		was_spared 2 'has used a pipe, socket or open file that it shares with its caller'
	done
	contest start_line "$YOUNG" 6> >(cat >/dev/null 3>&-) 7< <(echo line) 8<"$ROOT/README.md"
	was_repeated 2
}

# bats test_tags=check
@test "a job that writes plain outputs is stopped and repeated, also over those of an earlier run" {
	mkdir sub
	for deed in 'sort -o kept.txt data' 'sort data >kept.txt; wc kept.txt' 'o=kept.txt; : >$o; echo 1 >>$o' \
		'exec 5>>kept.txt' 'case x in *) echo $((2 * 3)) >kept.txt;; esac'; do
		echo "$deed"
		contest start_line "$deed; $YOUNG"
		was_repeated 2
	done
	contest start run -j 2 --budget 150M --stop-on budget --output 'sub/{#}' -c \
		'echo 1 >>{out}; step={}; $step' ::: "$OLD" "$YOUNG"
	was_repeated 2
}

@test "a file that an earlier attempt has made does not keep a job from repeating" {
	start_line 'hog await old; cp /etc/passwd copy; hog touch 90 mark young await finish'
	await has_lines 2 young
	await_polls 3
	touch finish
	finish
	was_repeated 2
}

@test "what others write to a shared log or to its input does not keep a job from repeating" {
	echo a >data
	start_line 'hog await old touch 90 first hang end await data >>shared'
	await test -e shared
	exec 5>>data
	echo other | tee -a shared >&5
	await grep -qsE '"saw":"usage".*"job":2,"usage_bytes":9[0-9]{7}' trace
	touch young
	finish
	was_repeated 2
}

@test "--safe-to-repeat repeats a job whatever it has done" {
	mkdir sub
	contest start_line "echo 1 >>new; sed -i s/a/c/ data; $YOUNG" --safe-to-repeat
	was_repeated 2
	[[ $(xargs <new) == "1 1" ]]
	contest start_step "echo | highwater submit --safe-to-repeat -- sh -c 'sed -i s/a/c/ data; $YOUNG'"
	was_repeated 3
}

@test "a step that has changed its file or its stdin, or used a pipe, is not run again" {
	mkdir sub
	for step in "sh -c 'sed -i s/a/c/ data; $YOUNG' </dev/null" "sh -c 'cat >/dev/null; sh edit; $YOUNG' <data" \
		"sh -c 'echo 1 >&6; $YOUNG' 6> >(cat) </dev/null"; do
		echo 'echo c >data' >edit
		contest start_step "highwater submit -- $step"
		was_spared 3 "(has changed '[^']*'|shares with its caller)"
	done
}

# bats test_tags=check
@test "a stop never moves back the offset of the file that a step shares with its caller" {
	mkdir sub
	contest start_step "{ read -r; highwater submit -- hog mark began await read ${YOUNG#hog} <&0 & step=\$!
		hog await began; read -r line; touch read; wait \$step; echo \$line; cat; } <data"
	was_repeated 3
	[[ $(<out) == a ]]

	hw build --quiet -- sh -c '{ highwater submit -- head -n 1; echo then; cat; } <data'
	[[ $(xargs <<<"$output") == "b then a" ]]
}

@test "a step that has read the same bytes of stdin as its caller fails, and says so" {
	seq 2 >list
	hw build --quiet -- bash -c '{ highwater submit -- sh -c "read -r line; hog mark read await go" <&0 &
		hog await read; read -r; touch go; wait $!; } <list'
	[[ $status == 125 && $stderr == *"a stdin that another process was reading too"* ]]
}

@test "a job that is past the point of no return and must end fails, and says why" {
	echo a >data
	hw run --mem 30M --grow 2 -c 'sed -i s/a/b/ {}; hog touch 40' ::: data
	[[ $status == 1 && $stderr == *"data was cut short after it had changed 'data'"* ]]
	trace_has 'did("start") | length == 1'

	hw run -j 2 --budget 100M -c 'echo {} >>log-{}; hog touch 40 mark at-{} await at-1 await at-2 touch 40' ::: 1 2
	[[ $status == 1 && $stderr == *"2 is not repeated, and has failed"*"appended to 'log-2'"*--safe-to-repeat* ]]
	[[ $(cat log-1 log-2 | xargs) == "1 2" && $(highwater failures) == *"point of no return"* ]]
	highwater replay --check trace
}

@test "a job that changes its input as it is stopped fails, and is not run again" {
	echo a >data
	start_line "trap 'echo b >data; exit 1' TERM; $YOUNG & wait; : data"
	finish
	((status == 1))
	logged "is not repeated, and has failed: it was cut short after it had changed 'data'"
}

@test "a job whose reaper is killed is not run again over files that it may have changed" {
	echo a >data
	# The reaper dies before it has reported the job's start.
	sabotage start
	start run -- hog mark pid hang say ::: data
	await test -s pid
	kill -KILL "$(ps -o ppid= -p "$(<pid)")"
	finish
	((status == 1))
	logged 'perhaps changed the files that it was given'
}

@test "another user's pipe counts as used only if the command names it" {
	mkdir sub
	share_programs
	contest start_line "$YOUNG" --user nobody 6> >(cat >/dev/null 3>&-)
	was_repeated 2
	contest start_line "echo 1 >&6; $YOUNG" --user nobody 6> >(cat >/dev/null 3>&-)
	was_spared 2 'shares with its caller'
}
