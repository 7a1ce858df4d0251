#!/usr/bin/env bats
# bats file_tags=check
# Sample sheets, as spreadsheets and people save them.
# shellcheck disable=SC2154,SC2016,SC1083

load helpers

CLEAN='[a][1][b c][2]'

# sheet TEXT FLAG...: runs a job for each row. TEXT has printf's escapes.
sheet() {
	printf %b "$1" >sheet
	hw run -k --header : -a sheet "${@:2}" -- printf '[%s]' {name} {size}
}

@test "a sheet gives the clean file's result, however it was saved" {
	while read -r text; do
		for flag in --csv '--colsep=,'; do
			sheet "$text" "$flag"
			[[ $status == 0 && $output == "$CLEAN" ]]
		done
	done <<-'END'
		\xef\xbb\xbfName ,SIZE\r\na, 1\r\n\r\nb c,2
		size,name,notes\r1,a\r2,b c,late\r
		,,\nname,size,\na,1,\n,,\nb c,2,\n,,\n
	END
}

@test "--csv reads quotes, and separators and line breaks between them" {
	sheet '"name";"size"\r\n"a";1\r\n"";""\r\n"b c"; "2"\r\n' --csv --colsep ';'
	[[ $output == "$CLEAN" ]]
	sheet 'name,size\n"x, ""y""\n\nz",3\n' --csv
	[[ $output == $'[x, "y"\n\nz][3]' ]]
	hw run -k --csv --colsep '\t' echo {2} < <(printf 'a\t"b\n' && printf 'c"\n\t\nd\te')
	[[ $output == $'b\nc\ne' ]]
}

@test "a sheet that would give jobs the wrong text is refused with the cause, before anything runs" {
	while IFS='|' read -r flag text cause; do
		sheet "$text" "$flag"
		refused 255 "$cause"
	done <<-'END'
		--csv|Samples,\nname,size\na,1|no column for \{name\}. The columns are 'Samples', ''
		--csv|name;size\na;1|The only column is 'name;size'.* --colsep ';'
		--csv|name,weight\na,1|no column for \{size\}. The columns are 'name', 'weight'
		--csv|Name,NAME,size\na,b,1|no column for \{name\}
		--csv|name,size\n"a\nb",1\nc,2,5|sheet:4: .* more cells than the header
		--csv|name,size\na,1\nsee above|sheet:3: .* too few cells
		--csv|name,size\na,1\n5" disk,2|sheet:3: .* is not CSV
		--csv|name,size\n,kg\na,1|sheet:2: .* units
		--csv|name,size\na,1\nTotal,1|sheet:3: .* totals
		--colsep=,|"name","size"\n"a","1"|add --csv
		--colsep=,|name,size\na,1\n"b",2|sheet:3: .* in quotes
	END
}

@test "names are checked in paths and in parallel, and rows in pipes and in later sources" {
	printf 'name,size\na,1\nb,2,5\nc,3\n' >sheet
	hw run --csv --header : -a sheet --output 'out/{nmae}' echo {name}
	refused 255 'no column for \{nmae\}'
	hw parallel --colsep , --header : -a sheet echo {nmae.}
	refused 255 'no column for \{nmae\}'
	hw parallel --colsep , --header : echo {name} <<<$'name,size\ra,1'
	refused 255 'the header .* line break'
	hw run --csv --header : echo {name} {x} ::: x 1 :::: sheet
	refused 255 "sheet: the row 'b,2,5'"
	hw run --csv --header : echo {name} < <(cat sheet)
	[[ $status == 255 && $output == a && $stderr == *"stdin:3: "* ]]
	hw parallel -k --csv --header : -a sheet echo {name}
	[[ $status == 0 && $output == $'a\nb\nc' && $stderr == "warning: sheet:3: "*"more cells"* ]]
}

@test "columns that are picked by number are checked too" {
	hw run --csv echo {2} <<<'a;1'
	[[ $status == 255 && -z $output && $stderr == *"too few cells"* ]]
	printf 'name;size\na;1\n' >sheet
	hw run --csv --header : -a sheet echo {1}
	refused 255 'another separator'
	printf 'Samples,\nname,size\na,1\n' >sheet
	hw run --csv --header : -a sheet echo {1}
	refused 255 "more cells than the header. The columns are 'Samples'"
}

@test "braces of the shell and of other languages are no columns" {
	printf 'Name,home\nfile,x\n' >sheet
	echo '{"id": 7}' >file
	text='v=1; echo ${v} ${HOME} {""x}; awk "{print}" {name}; sed -n '\''/id/{p}'\'' {name}; jq -c '\''{id}'\'' {name}'
	for command in run parallel; do
		HOME=/home hw "$command" --csv --header : -a sheet "$text"
		[[ $output == $'1 /home {x}\n{"id": 7}\n{"id": 7}\n{"id":7}' ]]
	done
	hw run --csv --header : -a sheet -- sh -c 'name=own; echo ${name} {name} ${1}' - {home}
	[[ $output == 'own file x' ]]
	ln -s /bin/true python3
	hw run --dry-run --csv --header : -a sheet -- ./python3 -c 'print(f"{x}")' %{code} @{u} {name}
	[[ $status == 0 && $output == *'{x}'*' file' ]]
}

@test "spaces that stay around an item or a cell get a warning" {
	printf 'a \nb \n' >list
	hw run -k -a list printf '[%s]'
	[[ $output == '[a ][b ]' && $(grep -c 'warning: list: the spaces' <<<"$stderr") == 1 ]]
	hw run -a list --trim n true
	[[ $stderr != *warning* ]]
	hw parallel --csv --header : echo {b} <<<$'a, b\n1, 2'
	[[ $output == ' 2' && $stderr == *"spaces around ' 2'"* ]]
}
