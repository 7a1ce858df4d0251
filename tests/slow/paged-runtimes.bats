#!/usr/bin/env bats
# Programs with many threads and a garbage collector give the same results when they are paged out.
# They are built here, and run in the guest, which has the swap.
# shellcheck disable=SC2154,SC2016

load ../e2e/helpers

# Each fills 64 blocks on threads of its own, says so in `young`, and checks them once `finish` exists.
write_programs() {
	cat >Grow.java <<-'END'
		import java.io.File;
		import java.util.Arrays;
		import java.util.stream.IntStream;
		public class Grow {
			public static void main(String[] arguments) throws Exception {
				var blocks = new byte[64][];
				IntStream.range(0, 64).parallel().forEach(i -> Arrays.fill(blocks[i] = new byte[1 << 20], (byte)i));
				new File("young").createNewFile();
				while (!new File("finish").exists()) Thread.sleep(50);
				System.out.println(IntStream.range(0, 64).parallel().filter(i -> blocks[i][1 << 19] == i).count());
			}
		}
	END
	cat >grow.go <<-'END'
		package main
		import ("bytes"; "fmt"; "os"; "time")
		func main() {
			filled, finished, good := make(chan bool), make(chan bool), make(chan int)
			for i := 0; i < 64; i++ {
				go func(i byte) {
					block := bytes.Repeat([]byte{i}, 1<<20)
					filled <- true
					<-finished
					good <- bytes.Count(block, []byte{i}) >> 20
				}(byte(i))
				<-filled
			}
			os.WriteFile("young", nil, 0666)
			for _, err := os.Stat("finish"); err != nil; _, err = os.Stat("finish") { time.Sleep(50 * time.Millisecond) }
			close(finished)
			total := 0
			for i := 0; i < 64; i++ { total += <-good }
			fmt.Println(total)
		}
	END
	cat >grow.js <<-'END'
		const fs = require("fs"), blocks = Array.from({ length: 64 }, (_, i) => Buffer.alloc(1 << 20, i + 1));
		fs.writeFileSync("young", "");
		const timer = setInterval(() => {
			if (!fs.existsSync("finish")) return;
			clearInterval(timer);
			console.log(blocks.filter((block, i) => block.equals(Buffer.alloc(1 << 20, i + 1))).length + "");
		}, 50);
	END
	cat >grow.py <<-'END'
		import os, time
		from concurrent.futures import ThreadPoolExecutor
		with ThreadPoolExecutor(4) as pool:
		    blocks = list(pool.map(lambda i: bytes([i + 1]) * (1 << 20), range(64)))
		    open("young", "w").close()
		    while not os.path.exists("finish"):
		        time.sleep(0.05)
		    print(sum(pool.map(lambda i: blocks[i].count(i + 1) >> 20, range(64))))
	END
}

@test "the JVM, Node, Go and threaded Python give the same results when they are paged out" {
	local host_path=$PATH

	share_programs
	PATH=$host_path
	write_programs
	javac Grow.java
	GOCACHE=$WORK/cache go build -o grow grow.go
	rm -r cache
	cat >all <<-END
		cd /tmp && chmod 777 . && export PATH=/tmp/bin:\$PATH
		for program in ./grow 'java -Xmx160m Grow' 'node grow.js' 'python3 grow.py'; do
			for prefix in env '${UNPRIVILEGED[*]}'; do
				rm -rf young finish summary .highwater
				\$prefix highwater run -j 2 --budget 200M --stop-on budget --safe-to-repeat --summary summary ::: \\
					'hog await young sleep 5000 huge 170 mark finish' "\$program" &&
					jq -c '[.page_outs > 0, .stops]' summary
			done
		done
	END
	cd "$ROOT"
	run --separate-stderr tools/guest/run -s 600 -t 1800 -d "$WORK" bash /tmp/all
	echo "$output"
	[[ $(grep -cx 64 <<<"$output") == 8 && $(grep -cxF '[true,0]' <<<"$output") == 8 ]]
}
