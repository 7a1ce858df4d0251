#!/usr/bin/env bats
# Programs with many threads and a garbage collector give the same results when they are paused.
# shellcheck disable=SC2154

load ../e2e/helpers
load ../e2e/differential

@test "Node, Java and Go give the same results when they are paused" {
	cat >Grow.java <<-'END'
		public class Grow {
			public static void main(String[] arguments) throws Exception {
				var blocks = new java.util.ArrayList<byte[]>();
				for (int i = 0; i < 800; i++) {
					blocks.add(new byte[100000]);
					if (i % 8 == 0) Thread.sleep(1);
				}
				System.out.println(blocks.size());
			}
		}
	END
	cat >grow.go <<-'END'
		package main
		import ("bytes"; "fmt"; "time")
		func main() {
			blocks := make(chan []byte, 100)
			for i := 0; i < 100; i++ {
				go func() { blocks <- bytes.Repeat([]byte{1}, 1<<20) }()
				time.Sleep(time.Millisecond)
			}
			total := 0
			for i := 0; i < 100; i++ { total += len(<-blocks) }
			fmt.Println(total)
		}
	END
	javac Grow.java
	GOCACHE=$WORK/cache go build -o grow grow.go

	kind go <<<./grow
	kind java <<<'java -Xmx160m Grow'
	kind java-zgc <<<'java -XX:+UseZGC -Xmx160m Grow'
	kind node <<-'END'
		node -e 'const blocks = [], timer = setInterval(() => {
			if (blocks.push(Buffer.alloc(1 << 20, 1)) == 100) { clearInterval(timer); console.log(blocks.length); }
		}, 1);'
	END
	same_when_paused 350 4
}
