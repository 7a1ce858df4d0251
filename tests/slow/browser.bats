#!/usr/bin/env bats
# The report's page, as Chromium builds it.

load ../e2e/helpers

# Writes the document to the file dom. The tests run as root, which Chromium's sandbox refuses.
render() {
	highwater report --html page.html
	chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
		--disable-component-update --user-data-dir="$WORK/profile" --dump-dom "file://$WORK/page.html" >dom 2>log
}

@test "in a browser, names that hold HTML make no elements" {
	hw run -- true ::: '<script>document.write("ran")</script>' "\"'><img src=x>" '</title></svg><marquee>'
	render
	grep -qF '<td>&lt;script&gt;document.write("ran")&lt;/script&gt;</td>' dom
	run -1 grep -E '<(script|img|marquee)' dom
}

@test "the page of 10,000 jobs loads, with far fewer elements than jobs" {
	seq 10000 | highwater run --quiet true
	render
	grep -qF '10000 of 10000' dom
	(($(grep -o '<[a-z]' dom | wc -l) < 3000))
}
