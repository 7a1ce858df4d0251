#!/usr/bin/env bats
# bats file_tags=check
# Requests, manifests and the configuration file, as far as they need no cgroup.
# shellcheck disable=SC2154,SC2016

load helpers

@test "reserved address space runs under --vmem, and fails under --pvmem" {
	without_swap hw exec --vmem 100M -- hog reserve 4096 rewrite 10
	((status == 0))
	hw exec --pvmem 100M -- hog reserve 4096 rewrite 10
	[[ $status == 99 && $stderr == "mmap: Cannot allocate memory" ]]
}

@test "an inherited address-space limit is lifted, unless manage_rlimit_as is false" {
	[[ $(ulimit -Sv 4000000 && highwater exec -- sh -c 'ulimit -v') == unlimited ]]
	echo 'manage_rlimit_as = false' >conf
	[[ $(ulimit -Sv 4000000 && highwater exec --config conf -- sh -c 'ulimit -v') == 4000000 ]]
	hw exec --config conf --pvmem 1G -- true
	refused 125 'pvmem cannot be enforced'
}

# bats test_tags=root
@test "a hard address-space limit that cannot be raised is named" {
	share_programs
	run --separate-stderr prlimit --as=4294967296 "${UNPRIVILEGED[@]}" highwater exec -- true
	[[ $status == 0 && $stderr == *"hard limit of 4096 MiB on their address space"* ]]
}

# bats test_tags=root
@test "a request that cannot be enforced is refused" {
	share_programs
	for request in "--swap 1G" "--hugetlb 2M"; do
		# shellcheck disable=SC2086
		run --separate-stderr "${UNPRIVILEGED[@]}" highwater run --mem 100M $request -- touch ::: started
		refused 255 'limit cannot be enforced here'
	done
	printf '[memory]\nmem_fences = true\n' >conf
	run --separate-stderr "${UNPRIVILEGED[@]}" highwater run --config conf -- touch ::: started
	refused 255 'mem_fences cannot be enforced'
	[[ ! -e started ]]
}

@test "without swap, vmem is cut down to mem, with a warning" {
	without_swap hw exec --mem 64M --vmem 1G -- hog touch 200
	[[ $status == 137 && $stderr == *"vmem is cut down to mem"*"cap of 64 MiB"* ]]
}

@test "--grow retries with a larger cap, up to the budget" {
	hw run -j 1 --budget 200M --mem 40M --grow 2 -- hog touch {} say {} ::: 100 300
	[[ $status == 1 && $output == 100 && $stderr == *"will run again with a cap of 80 MiB (--grow)"* ]]
	trace_has 'did("start") | map(select(.job == 2).limit_bytes | mib) == [40, 80, 160, 200]'
}

@test "each line of a manifest has its own limits" {
	cat >list <<-'END'
		{"command": "hog touch 100 say roomy", "mem": "150M"}
		{"command": ["hog", "touch", "100", "say", "tight"], "name": "the tight one"}
		{"command": ["echo", "{} $HOME"], "exclusive": true}
		{"command": "echo last"}
	END
	hw run -j 4 --mem 64M --manifest list
	[[ $status == 1 && $output == $'roomy\n{} $HOME\nlast' && $stderr == *"stopped the tight one"*"cap of 64 MiB"* ]]
	trace_has 'map(select(.do == "start" or .do == "finish") | [.do, .job])[4:6] == [["start", 3], ["finish", 3]]'
}

@test "a manifest from Windows, in capitals and through a pipe, is the same manifest" {
	hw run --manifest - < <(printf '\xef\xbb\xbf\r\n{"Command": "hog touch 100", "MEM": "64 mb", "Swap": null}\r\n\r\n')
	[[ $status == 1 && $stderr == *"cap of 64 MiB"* ]]
}

# refuses_line LINE PATTERN
refuses_line() {
	printf '{"command": "touch started"}\n\n%s\n' "$1" >list
	hw run --budget 1G --manifest list
	refused 255 "list:3: $2"
	[[ ! -e started ]]
}

@test "a wrong manifest line is named before anything runs" {
	refuses_line '{"command": "x", "mem": "banana"}' "mem: 'banana' is not a size"
	refuses_line '{"command": "x", "mem": 512}' "mem: '512' is ambiguous"
	refuses_line '{"command": "x", "mem": "2G"}' "mem 2048 MiB is more than the 1024 MiB"
	refuses_line '{"command": "x", "mem": "1G", "vmem": "1M"}' "vmem 1 MiB is less than mem"
	refuses_line '{"command": "x", "memory": "1G"}' '"memory" is not one of'
	refuses_line '{"command": "x", "mem": "1M", "Mem": "2M"}' '"Mem" is given twice'
	refuses_line '{"mem": "1G"}' 'there is no "command"'
	refuses_line '{"command": ["x", 1]}' 'word 2 of "command"'
	refuses_line '{"command": "x"' 'each line must be one JSON object'
}

@test "the configuration gives defaults, which are caps but not reservations" {
	printf '[highwater]\nbudget = 300M\njobs = 3\n[memory]\ndefault = 200M\nreserve_amount = 100M\nreserve_percent = 1\n' >conf
	hw run --config conf -- hog mark {} await a await b await c ::: a b c
	((status == 0))
	trace_has "(.[0].reserve_bytes - 100 * $MIB) * 100 / 1024 - $(awk '/^MemTotal/ { print $2 }' /proc/meminfo) < 1"
	trace_has '.[0].reserve_bytes | mib > 100'

	hw run --config conf --budget 400M -- hog touch ::: 250
	[[ $status == 1 && $stderr == "budget 400 MiB"*"cap of 200 MiB"* ]]
}

@test "a configuration as people type it is the same configuration" {
	printf '\xef\xbb\xbf# site\r\n\r\n  [ Memory ]\r\n\tDEFAULT\xc2\xa0=\xc2\xa0"64 mb"  # small\r\n  Enforce-Default: TRUE' >conf
	hw exec --config conf -- hog touch 100
	[[ $status == 137 && $stderr == *"cap of 64 MiB"* ]]
}

@test "a boolean can depend on the host" {
	for rule in "host in: other,$(uname -n | cut -c 1-2)*:137" "host in: other:0" "Host Not In: other:137"; do
		printf '[memory]\ndefault = 64M\nenforce_default = %s\n' "${rule%:*}" >conf
		hw exec --config conf -- hog touch 100
		((status == ${rule##*:}))
	done
}

# refuses_setting TEXT PATTERN
refuses_setting() {
	printf '; comment\n[memsw]\n%b\n' "$1" >conf
	hw run --config conf -- touch ::: started
	refused 255 "conf:3: $2"
	[[ ! -e started ]]
}

@test "a wrong setting is named with its file and line" {
	refuses_setting 'default = -1GB' "default: '-1GB' is not a size"
	refuses_setting 'manage_cgswap = maybe' "manage_cgswap: 'maybe' is neither"
	refuses_setting 'reserve_percent = 150' "reserve_percent: '150' is more than"
	refuses_setting 'defualt = 1G' "there is no setting 'defualt'"
	refuses_setting 'mem_fences = true' "'mem_fences' is no setting of .memsw., but .memory. has one"
	refuses_setting 'just words' 'expected'
	refuses_setting 'a\0b' '.*UTF-16'
	hw run --config missing -- true ::: a
	refused 255 'cannot read missing'
}
