#!/usr/bin/env bats
# highwaterd's flags, and the files that it leaves. With --version it never starts to guard.
# bats file_tags=check
# shellcheck disable=SC2154

load helpers

parse() {
	run --separate-stderr highwaterd "$@" --version
}

@test "the daemon takes earlyoom's flags, and says which have no effect" {
	parse -r 3600 -m 15,7.5 -s 100 -M 1048576 -S 2048,1024 -p -N /bin/true --avoid '(^|/)(init|X|sshd)$' --prefer a --ignore b --dryrun
	[[ $status == 0 && $output == "highwaterd "* ]]

	parse -n -g -d -v -P /bin/true --debug --dry-run --syslog --sort-by-rss --ignore-root-user
	[[ $status == 0 && $output == "highwaterd "* && -z $stderr ]]

	for flag in -k -i --kernel-oom --kill-wait=10; do
		parse "$flag"
		[[ $status == 0 && $stderr == "highwaterd: ${flag%=*} is a flag of earlyoom's that has no effect here" ]]
	done
	parse -N /no/such/script
	[[ $status == 0 && $stderr == *"/no/such/script is not a program"* ]]
}

@test "a bad value for the daemon is refused with its flag" {
	while read -r flag value problem; do
		parse "$flag" "$value"
		refused 1 "^highwaterd: $flag: .*$problem"
	done <<-'END'
		-m 100 more than 99
		-s ten not a percentage
		-M 1G not a number of KiB
		-N script not an absolute path
		--ignore ( not a regular expression
		--reserve 100 .
		--record-limit 1K at least 256K
	END
}

@test "the daemon links neither SQLite nor ncurses" {
	run ldd "$ROOT/build/highwaterd"
	[[ $output == *libsystemd* && ! $output =~ sqlite|curses|tinfo ]]
}

@test "version 1 of the daemon's trace opens whole, and other settings decide otherwise" {
	sample=$ROOT/tests/fixtures/daemon-v1.jsonl
	run -0 highwater replay "$sample"
	[[ $output == *"suspect: "*"stopped runaway (pid "*"has gone after"* ]]
	run -0 highwater replay --reserve 1M "$sample"
	[[ $output != *stopped* ]]
	run --separate-stderr highwater simulate "$sample"
	refused 255 'is a trace of highwaterd'
}

@test "version 1 of the daemon's trace keeps its victim under other settings, and the first difference is marked" {
	sample=$ROOT/tests/fixtures/daemon-v1.jsonl
	run -0 highwater replay --grace 50ms "$sample"
	[[ $output == *"stopped runaway (pid 198)"*"killed runaway"*"(--grace)"* && $output != *'***'* ]]

	sed '/"found":"suspect".*"runaway"/s/"growth_bytes":[0-9]*/"growth_bytes":0/' "$sample" >idle
	run -0 highwater replay idle
	[[ $output == *"stopping nothing"*"*** the first difference: the trace has a stop here"* ]]
}

@test "version 2 of the daemon's trace opens whole, and its records decide the victim" {
	sample=$ROOT/tests/fixtures/daemon-v2.jsonl
	run -0 highwater replay "$sample"
	[[ $output == *"suspect: service "*"idle.service"*"stopped worker (pid "*"has gone after"* && $output != *'***'* ]]
	run -0 highwater replay --reserve 1M "$sample"
	[[ $output == *"*** the first difference"* && $output != *stopped* ]]

	sed '/"folder":"pool.service"/s/}$/,"oom_group":true}/' "$sample" >grouped
	run -0 highwater replay grouped
	[[ $output == *"stopped service "*"/pool.service:"* ]]
}

@test "version 3 of the daemon's trace opens whole, and its records decide the victim" {
	sample=$ROOT/tests/fixtures/daemon-v3.jsonl
	run -0 highwater replay "$sample"
	[[ $output == *"suspect: service "*"idle.service"*"stopped worker (pid "*"has gone after"* && $output != *'***'* ]]

	sed '/"found":"process".*"worker"/s/}$/,"excluded":true}/' "$sample" >excluded
	run -0 highwater replay excluded
	[[ $output == *"the cause is worker"*"protected"*"*** the first difference"* && $output != *stopped* ]]
	sed '/"folder":"pool.service"/s/}$/,"oom_group":true}/' "$sample" >grouped
	run -0 highwater replay grouped
	[[ $output == *"stopped service "*"/pool.service:"* ]]
}

@test "the recorded incidents replay with the same decisions, and each stops only its culprit" {
	while read -r name victim; do
		highwater replay --check "$ROOT/tests/traces/daemon/$name.jsonl.gz"
		highwater replay "$ROOT/tests/traces/daemon/$name.jsonl.gz" | grep '  stopped ' >stops
		[[ $(wc -l <stops) == 1 && $(<stops) =~ stopped\ $victim ]]
	done <<-'END'
		sockets chat
		pipes piper
		tmpfs-loop (sh|service .*loop)
		swarm child .* related processes
		container docker container
		leaker leaker
		cron hog .* parent cron
		pool worker .* was left running
		pool-whole service .*whole
		preferences service .*grouped
		locked locked .*locked files
		tables tables .*page tables
		threads threads .*thread stacks
		deleted shipper .*deleted files
		guaranteed spare .*within its reservation
		burstable spare .*within its reservation
		zram noise
		redis redis.* old copies .* was left running
		postgresql leaker
		main-process main .*gets SIGKILL
	END
}

@test "incidents lists every version of its file, and a damaged line costs only itself" {
	run -0 highwater incidents --state none
	[[ $output == "no incident"*"is recorded in "* ]]

	mkdir state
	name=incidents.jsonl
	((EUID == 0)) || name=incidents-$EUID.jsonl
	cp "$ROOT/tests/fixtures/incidents-v1.jsonl" "state/$name.1"
	{ echo '{"version":1,"ti' && cat "$ROOT/tests/fixtures/incidents-v1.jsonl"; } >"state/$name"
	printf '[daemon]\nstate = state\n' >conf
	run -0 --separate-stderr highwater incidents --config conf
	[[ $output == *"the reserve was"*"stopped "*" worker (pid "*"runner-up"*"idle.service"*"terminated after"*"which freed"* ]]
	[[ $stderr == *"$name:1 is damaged"* ]]
	highwater incidents --state state --json | jq -e '.incidents | length == 2 and .[0].victim.process == "worker"'

	cp "$ROOT/tests/fixtures/incidents-v2.jsonl" "state/$name"
	run -0 highwater incidents --state state
	[[ $output == *'the rule "growth" decided'*"frees"*"score"*"stopped "*" runaway (pid "*"other (pid "*") was parked for "* ]]

	cp "$ROOT/tests/fixtures/incidents-v3.jsonl" "state/$name"
	run -0 highwater incidents --state state
	[[ $output == *"pod: web-5d9"*"hog say password touch 300"*"█"*"one sample"*"step_touch (hog)"* ]]

	echo '{"version":4}' >"state/$name"
	run --separate-stderr highwater incidents --state state
	refused 255 'is from a newer highwater'
}

@test "a bad section for units is refused with its line, and a good one is accepted by the runner too" {
	while IFS='|' read -r text problem; do
		printf '%b\n' "$text" >conf
		run --separate-stderr highwater run --config conf --dry-run -- echo ::: a
		refused 255 "conf:2: .*$problem"
	done <<-'END'
		[unit a.service]\nstop = sometimes|not one of never
		[unit a.service]\nreserve = 1G|is no setting of .unit a.service.
		[unit]\nstop = never|needs a pattern
		[unit /system.slice/a.service]\nstop = never|Use .cgroup.
		[cgroup /a]\nstop_whole = perhaps|stop_whole: 'perhaps'
		[unit a]\npause = no|not one of never.default
	END

	printf '\xef\xbb\xbf[unit a[0-9]-with-a-name-that-is-longer-than-fifty-bytes-in-all.service]\r\nStop-Whole = yes\r\n[highwater]\r\njobs = 1' >conf
	run -0 highwater run --config conf --dry-run -- echo ::: a
}

@test "doctor names every bad line of the file, and each pattern that matches nothing" {
	printf '[daemon]\nresreve = 1G\nno equals sign\n[unti db]\nstop = never\n[unit no-such-unit]\nstop = last\n' >conf
	run -1 highwater doctor --json --config conf
	jq -e '.config | (.ok | not) and (.found | test("conf:2: .*resreve.*conf:3: .*conf:5: .*never stopped.*no-such-unit.service. matches no"))' <<<"$output"

	printf '[unit no-such-unit]\nstop = last\nstop_whole = yes\n' >conf
	run highwater doctor --json --config conf
	jq -e '.config | .ok and (.found | [scan("matches no")] | length == 1)' <<<"$output"
}
