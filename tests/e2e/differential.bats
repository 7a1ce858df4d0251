#!/usr/bin/env bats
# bats file_tags=poll:slow
# Real programs give the same output and status when they are paused.
# shellcheck disable=SC2154,SC2016

load helpers
load differential

# Grows in two steps, so that it is admitted small and then meets the line.
GROW='hog touch 10 sleep 50 ramp 60 1 say grown'

wrappers() {
	kind job-control <<<"bash -m -c '$GROW; echo after \$?'"
	kind su <<<"su -s /bin/sh nobody -c '$WORK/bin/$GROW'"
	kind runuser <<<"runuser -u nobody -- $GROW"
	kind sudo <<<"sudo -u nobody $WORK/bin/$GROW"
	kind script <<<"script -qec '$GROW' /dev/null"
	kind timeout <<<"timeout 1h $GROW exit 4"
	kind unshare <<<"unshare -fp $GROW"
	kind strace <<<"strace -f -o /dev/null $GROW"
	kind gdb <<<"gdb -nx -batch -ex run --args $GROW exit 5 | grep -oE 'grown|exited with code .*|signal'"
}

programs() {
	kind epoll <<<"hog epoll ${GROW#hog }"
	kind pipeline <<<'seq 1500000 | sort -S 60M -r | xz -0 | cksum'
	kind dd <<<'dd if=/dev/zero bs=60M count=3 status=none | cksum'
	kind multiprocessing <<-'END'
		python3 -c 'import multiprocessing
		def work(n): return len(b"x" * (20 << 20)) + n
		with multiprocessing.get_context("fork").Pool(2) as pool: print(pool.map(work, range(8)))'
	END
	kind asyncio <<-'END'
		python3 -c 'import asyncio
		async def grow(n): block = b"x" * (10 << 20); await asyncio.sleep(0.02 * n); return block
		async def main(): print(sum(map(len, await asyncio.gather(*map(grow, range(6))))))
		asyncio.run(main())'
	END
	kind handlers <<-'END'
		python3 -c 'import signal, subprocess
		seen = []
		for number in signal.SIGCONT, signal.SIGCHLD: signal.signal(number, lambda got, _: seen.append(got))
		block = b"x" * (30 << 20)
		subprocess.run(["hog", "ramp", "30", "1"])
		print(seen)'
	END
	kind fork-and-exec <<<"hog $(printf 'touch 6 spawn fork 2 spawn vfork 2 %.0s' {1..10}) say spawned"
}

compiled() {
	cat >grow.c <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		char *blocks[50];
		int main(void)
		{
			for (int i = 0; i < 50; i++, usleep(1000))
				memset(blocks[i] = malloc(1 << 20), 1, 1 << 20);
			return printf("as user %d\n", geteuid()) < 0;
		}
	END
	cc -fsanitize=address -o sanitized grow.c
	cc -o setuid grow.c
	chmod 4755 setuid
	kind sanitized <<<./sanitized
	kind setuid <<<'setpriv --reuid nobody ./setuid'
}

@test "eighteen kinds of job give the same results when they are paused" {
	share_programs
	wrappers
	programs
	compiled
	same_when_paused 170 1
}
