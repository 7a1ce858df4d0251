#!/usr/bin/env bats
# bats file_tags=guest:new
# Swap, huge pages and NUMA nodes.
# shellcheck disable=SC2154

load helpers

add_swap() {
	fallocate -l "$1" swapfile
	chmod 600 swapfile
	mkswap -q swapfile
	swapon swapfile
}

@test "a job uses its swap, and no more" {
	add_swap 300M
	hw run -j 1 --mem 64M --vmem 164M -- hog touch {} say {} ::: 130 250
	[[ $status == 1 && $output == 130 && $stderr == *"stopped 250"*"past its cap"* ]]
	trace_has 'any(.saw == "usage" and .job == 1 and (.swap_bytes // 0 | mib > 40))'
}

@test "two jobs whose vmem fits, but whose swap does not, run one after the other" {
	add_swap 300M
	start run --verbose -j 2 --mem 50M --vmem 200M -- hog touch 80 await go say ::: a b
	await logged 'would bring reservations to 300 of 23. MiB of swap'
	touch go
	finish
	[[ $status == 0 && $(<out) == $'a\nb' ]]
	trace_has 'map(.do // empty | select(IN("start", "finish"))) == ["start", "finish", "start", "finish"]'

	hw exec --mem 50M --swap 300M -- true
	refused 125 'swap 300 MiB is more than the 23[56] MiB'
}

@test "--hugetlb grants huge pages, and a job that asks for none gets none" {
	sysctl -q vm.nr_hugepages=20
	cat >list <<-'END'
		{"command": "hog hugetlb 30 await go say fits", "hugetlb": "30M"}
		{"command": "hog hugetlb 30 say too-many", "hugetlb": "20M"}
		{"command": "hog hugetlb 2 say unasked"}
	END
	start run --verbose -j 3 --manifest list
	await logged 'would bring reservations to 50 of 40 MiB of huge pages'
	touch go
	finish
	[[ $status == 2 && $(<out) == fits ]]
}

@test "mem_fences confines a job to the nodes of its CPUs" {
	printf '[memory]\nmem_fences = true\n' >conf
	allowed=(sh -c 'grep _allowed_list /proc/self/status | cut -f 2 | xargs')
	[[ $(taskset -c 1 highwater exec --config conf -- "${allowed[@]}") == "1 1" ]]
	[[ $(taskset -c 1 highwater exec -- "${allowed[@]}") == "1 0-1" ]]
}

@test "a full state disk is named, ends the run, and --resume finishes it" {
	mkdir small
	mount -t tmpfs -o size=1M none small
	batch=(-j 1 --state small -c 'head -c {} /dev/zero; true' ::: 10 2000000 30)
	highwater run "${batch[@]}" >first 2>log || status=$?
	((status == 255))
	logged 'the disk of small/.* is full'

	mount -o remount,size=10M small
	highwater run --resume "${batch[@]}" >second
	umount small
	[[ $(wc -c <first) == 10 && $(wc -c <second) == 2000030 ]]
}

@test "a job's stalls against its own cap are not the host's pressure" {
	add_swap 300M
	set_pressure 1
	start run --mem 32M --swap 200M -- hog touch 100 rewrite 100 rewrite 100 ::: hang
	await grep -q own_pressure trace
}

@test "the pressure comes from the closest cgroup with a limit" {
	unset HIGHWATER_PRESSURE_FILE
	[[ $(highwater exec printenv HIGHWATER_PRESSURE_FILE) == /proc/pressure/memory ]]
	new_cgroup 400M
	mkdir "$GROUP/own"
	[[ $(inside "$GROUP/own" highwater exec printenv HIGHWATER_PRESSURE_FILE) == "$GROUP/memory.pressure" ]]
}
