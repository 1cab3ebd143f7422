use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn ask(content: impl AsRef<[u8]>, query: Query) -> Outcome {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    survey_and_run(&Input::file(file, content.as_ref().len() as u64), query, 4096)
}

fn sql(content: impl AsRef<[u8]>, query: &str) -> Outcome {
    ask(content, Query::Sql { query: query.into(), decimal: None })
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}id\tname\tamount\r\n007\tZoë\t1234.5\r\n010\tAl\t-2\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms: [&[u8]; 13] = [
        "id,name,amount\n007,Zoë,1234.5\n010,Al,-2\nTotal,,1232.50\n".as_bytes(),
        "Account:,12345,EUR\nid,name,amount\n007,Zoë,1234.5\n010,Al,-2\n".as_bytes(),
        r#"{"data":{"items":[{"id":"007","name":"Zoë","amount":1234.5},{"id":"010","name":"Al","amount":-2}]}}"#
            .as_bytes(),
        "id,name,amount\n007,Zoë,1234.5\n010,Al,-2".as_bytes(),
        "\u{feff}id;name;amount\r\n007;Zoë;1.234,50\r\n010;Al;-2,00\r\n".as_bytes(),
        "Sales, third quarter\n\nid,name,amount\n007,Zoë,\"1,234.50\"\n\n,,\n010,Al,(2)\n".as_bytes(),
        "Sales;;\n;;\nid;name;amount\n007;Zoë;1 234,5\n010;Al;-2\n".as_bytes(),
        "sep=|\nid|name|amount\n007|Zoë|1234.5\n010|Al|-2\n".as_bytes(),
        "id, name, amount\n007, Zoë, 1234.5\n010, Al, -2\n".as_bytes(),
        &utf16,
        r#"[{"id":"007","name":"Zoë","amount":1234.5}, {"id":"010","name":"Al","amount":-2}]"#.as_bytes(),
        r#"{"tags":["]"],"rows":[{"id":"007","name":"Zoë","amount":1234.5},{"id":"010","name":"Al","amount":-2}]}"#
            .as_bytes(),
        "{\"id\":\"007\",\"name\":\"Zoë\",\"amount\":1234.5}\r\n\r\n{\"id\":\"010\",\"name\":\"Al\",\"amount\":-2}\r\n"
            .as_bytes(),
    ];
    for form in forms {
        let answer =
            sql(form, "SELECT min(id) AS id, max(name) AS name, sum(amount) AS sum, count(*) AS rows FROM data");
        assert_eq!(
            answer,
            Ok(json!([{ "id": "007", "name": "Zoë", "sum": 1232.5, "rows": 2 }])),
            "{}",
            String::from_utf8_lossy(form)
        );
    }
}

#[test]
fn titles_fences_and_trailing_delimiters_are_not_data() {
    let table = "region,product,amount\nNorth,pen,5\nSouth,ink,7\n";
    let rows = json!([{ "region": "North", "product": "pen", "amount": 5 }, { "region": "South", "product": "ink", "amount": 7 }]);
    for form in [
        format!("Sales report,Third quarter,Final\n{table}"),
        format!("Acme,Sales,Q3\n\n{table}"),
        format!("Sales,Sales,Sales\nGenerated:,2024-05-01,by Ana\nAll offices\n{table}"),
        format!("```csv\n{table}```\n"),
        format!("Sure, here it is, as asked:\r\n\r\n```\r\n{table}```\r\nTell me, if you like, what else."),
        format!("{table}```"),
        table.replace('\n', ",\n"),
        table.replace(',', ";").replace('\n', ";;\r\n"),
        table.replace("5\n", "5,\n").replace("7\n", "7,\n"),
        table.replace("5\n", "5,\n"),
        table.replace("amount\n", "amount\n---,:---:,---:\n").replace(',', " | "),
    ] {
        assert_eq!(sql(&form, "SELECT * FROM data"), Ok(rows.clone()), "{form}");
    }
    let unknown_words = "My Shop,Orders\nwho,spent\nAl,5,\nBo,7\nCy,1,\nDi,2,\n";
    assert_eq!(sql(unknown_words, "SELECT sum(spent) AS n FROM data"), Ok(json!([{ "n": 15 }])));
    let words = "Staff report,Confidential\nname,city\nAl,Rome\n";
    assert_eq!(sql(words, "SELECT * FROM data"), Ok(json!([{ "name": "Al", "city": "Rome" }])));
    assert!(sql(format!("```\n{table}```\n```\n{table}```"), "SELECT * FROM data").unwrap_err().contains("second"));
}

#[test]
fn a_first_row_of_words_is_still_data() {
    for (form, first) in [
        ("name,score\nAl,absent\nBo,3\nCy,4\n", "name"),
        ("who,spent\nAl,free\nBo,3\nCy,4\n", "who"),
        ("who,spent\nAl,lots\nBo,3\nCy,little\n", "who"),
        ("item,low,high\npen,TBD,n/a\nink,1,2\ncap,3,4\n", "item"),
        ("report_id,report_name\nx,Sales\ny,Costs\nz,Staff\n", "report_id"),
        ("who,note,\nAl,\"see\n```\nthis\n```\n\",\nBo,b,x\nCy,c,\n", "who"),
    ] {
        assert_eq!(sql(form, &format!("SELECT count({first}) AS n FROM data")), Ok(json!([{ "n": 3 }])), "{form}");
    }
}

#[test]
fn a_binary_file_gives_bytes_and_no_lines() {
    let photo = b"\xff\xd8\xff\xe0\0\x10JFIF";
    assert_eq!(ask(photo, Query::Base64 { offset: 6, length: Some(3) }), Ok(json!("SkZJ")));
    assert!(ask(photo, Query::Read { offset: 0, limit: 1 }).unwrap_err().contains("base64"));
    assert!(ask(photo.repeat(400), Query::Base64 { offset: 0, length: None }).unwrap_err().contains("up to 3060"));
}

#[test]
fn what_could_be_misread_is_named() {
    let either = "item;amount\na;1,234\nb;2,500\n";
    assert!(sql(either, "SELECT sum(amount) FROM data").unwrap_err().contains("1,234 on line 2"));
    assert_eq!(sql(either, "SELECT max(item) AS item FROM data"), Ok(json!([{ "item": "b" }])));
    let settled = Query::Sql { query: "SELECT sum(amount) AS sum FROM data".into(), decimal: Some('.') };
    assert_eq!(ask(either, settled), Ok(json!([{ "sum": 3734 }])));

    assert!(sql("item,price\na,$5\nb,6\n", "SELECT sum(price) FROM data").unwrap_err().contains("\"$5\" is text"));
    assert!(sql("a,b\n1,2\n3,4\n5,6,7\n", "SELECT * FROM data").unwrap_err().contains("line 4 has 3 cells"));
    assert!(sql("a,b\n1,2\n", "SELECT \"c\" FROM data").unwrap_err().contains("the columns \"a\", \"b\""));
}

#[test]
fn stray_words_open_quotes_and_rival_lists_are_not_passed_over() {
    let stray = "item,price\na,900\nb,1200\nc,50\nd,TBD\n";
    assert_eq!(sql(stray, "SELECT item FROM data WHERE price != 'TBD' AND price < 100"), Ok(json!([{ "item": "c" }])));
    assert!(sql(stray, "SELECT sum(price) FROM data").unwrap_err().contains("TBD"));
    assert!(
        sql("n,note\n1,x\n2,y\n3,\"5 inch\n4,z\n", "SELECT * FROM data")
            .unwrap_err()
            .contains("line 4 is never closed")
    );
    assert!(
        sql(r#"{"data":[{"a":1}],"included":[{"b":2}]}"#, "SELECT * FROM data").unwrap_err().contains("several lists")
    );
    assert_eq!(sql("firm,n\nShell,3\nBP,4\nTotal,5\n", "SELECT sum(n) AS n FROM data"), Ok(json!([{ "n": 12 }])));
    let thousands = Query::Sql { query: "SELECT sum(n) AS n FROM data".into(), decimal: Some(',') };
    assert_eq!(ask("k,n\na,1.200\nb,2.500\n", thousands), Ok(json!([{ "n": 3700 }])));
    let twins = "SELECT count(*) AS n FROM data a JOIN data b ON a.id = b.id AND a.n < b.n WHERE a.id = '01'";
    assert_eq!(sql("id,n\n01,1\n01,2\n1,3\n", twins), Ok(json!([{ "n": 1 }])));
}

#[test]
fn filters_give_lists_where_they_iterate() {
    let rows = "n,tag\n1,a\n2,b\n3,a\n";
    let jq = |expr: &str| ask(rows, Query::Jq { expr: expr.into() });
    assert_eq!(jq("map(.n) | add"), Ok(json!(6)));
    assert_eq!(jq(".[] | select(.tag == \"b\") | .n"), Ok(json!([2])));
    assert_eq!(jq("[.[].n][0]"), Ok(json!(1)));
    assert!(jq("range(9999)").unwrap_err().contains("over 4 KB"));
    assert_eq!(ask(rows, Query::Jsonpath { expr: "$[?@.n > 1].tag".into() }), Ok(json!(["b", "a"])));
    assert_eq!(ask(rows, Query::Grep { pattern: "b$".into() }), Ok(json!([{ "line": 3, "text": "2,b" }])));
    assert_eq!(ask(rows, Query::Read { offset: 1, limit: 2 }), Ok(json!("1,a\n2,b\n")));
}

fn jq(content: impl AsRef<[u8]>, expr: &str) -> Outcome {
    ask(content, Query::Jq { expr: expr.into() })
}

/// The first column of each row.
fn firsts(content: impl AsRef<[u8]>, query: &str) -> Outcome {
    let first = |row: &Value| row.as_object().unwrap().values().next().unwrap().clone();
    Ok(sql(content, query)?.as_array().unwrap().iter().map(first).collect())
}

fn column(name: &str, cells: [&str; 4]) -> String {
    let rows = ["A", "B", "C", "D"].iter().zip(cells).map(|(who, cell)| format!("{who},\"{cell}\"\n"));
    format!("name,{name}\n{}", rows.collect::<String>())
}

#[test]
fn a_cast_that_stops_at_a_thousands_separator_is_refused() {
    let sum = |cells, cleaned: &str| {
        firsts(column("amount", cells), &format!("SELECT sum(cast({cleaned} AS real)) FROM data"))
    };
    let (dollars, euros) = (["$1,200.50", "$80", "$950.25", "$0"], ["1.200,50 €", "80 €", "950,25 €", "0 €"]);
    assert!(sum(dollars, "replace(amount, '$', '')").unwrap_err().contains("number(\"amount\")"));
    assert_eq!(sum(dollars, "replace(replace(amount, '$', ''), ',', '')"), Ok(json!([2230.75])));
    assert_eq!(sum(euros, "replace(replace(amount, '.', ''), ',', '.')"), Ok(json!([2230.75])));
}

#[test]
fn amounts_are_never_compared_as_text() {
    let as_json = r#"[{"name":"A","amount":"1250.50"},{"name":"B","amount":"80.25"},{"name":"C","amount":19},{"name":"D","amount":"4300"}]"#;
    for table in [
        column("amount", ["$1,250.50", "$80.25", "($19.99)", "$４,300.00"]),
        column("amount", ["1.250,50 €", "80,25 €", "19,99- €", "4300 €"]),
        column("amount", ["1250.50", "80.25", "TBD", "4300"]),
        column("amount", ["1250.50", "about 80", "19.99", "4300"]),
        as_json.into(),
    ] {
        for query in [
            "name FROM data WHERE amount > 1000",
            "name FROM data ORDER BY amount DESC",
            "max(amount) FROM data",
            "number(amount) FROM data ORDER BY amount",
        ] {
            let error = sql(&table, &format!("SELECT {query}")).unwrap_err();
            assert!(error.contains("number(\"amount\")"), "{table} {query}: {error}");
        }
        assert!(jq(&table, ".[] | select(.amount > 1000) | .name").unwrap_err().contains("would be wrong"), "{table}");
        assert_eq!(
            firsts(&table, "SELECT name FROM data WHERE number(amount) > 1000"),
            Ok(json!(["A", "D"])),
            "{table}"
        );
        assert_eq!(firsts(&table, "SELECT count(amount) FROM data WHERE name > 'A'"), Ok(json!([3])), "{table}");
        assert_eq!(sql(&table, "SELECT name, amount FROM data ORDER BY name"), sql(&table, "SELECT * FROM data"));
    }
    assert_eq!(firsts(as_json, "SELECT max(CAST(amount AS REAL)) FROM data"), Ok(json!([4300.0])));
    assert_eq!(jq(as_json, "map(.amount | tonumber) | max"), Ok(json!(4300)));
    assert!(ask(as_json, Query::Jsonpath { expr: "$[?@.amount > 1000]".into() }).is_err());
    let wrapped = format!(r#"{{"page":1,"rows":{as_json}}}"#);
    assert!(jq(wrapped, ".rows | max_by(.amount) | .name").unwrap_err().contains("would be wrong"));
    let prices = column("price", ["$5", "$6", "$1,000", "$8"]);
    assert!(sql(&prices, "SELECT sum(price * 2) FROM data").unwrap_err().contains("\"$5\" on line 2"));
    assert!(sql(&prices, "SELECT sum(number(price)) FROM data").unwrap_err().contains("decimal"));
    assert_eq!(firsts(&prices, "SELECT name FROM data WHERE price = '$6' ORDER BY name"), Ok(json!(["B"])));
}

#[test]
fn dates_are_never_compared_as_text() {
    for (cells, order) in [
        (["04/03/2026", "15/01/2026", "01/12/2026", "23/11/2025"], "dmy"),
        (["3/4/26", "1/15/26", "12/1/26", "11/23/25"], "mdy"),
        (["4 Mar 2026", "15-Jan-26", "December 1, 2026", "23.11.2025"], "dmy"),
        (["46085", "46037", "46357", "45984"], "dmy"),
    ] {
        let table = column("date", cells);
        let error = sql(&table, "SELECT name FROM data WHERE date >= '2026-02-01'").unwrap_err();
        assert!(error.contains("iso_date"), "{table}: {error}");
        let dates = firsts(&table, &format!("SELECT iso_date(date, '{order}') FROM data"));
        assert_eq!(dates, Ok(json!(["2026-03-04", "2026-01-15", "2026-12-01", "2025-11-23"])));
    }
    let read = |call: &str| firsts("a,b\n1,2\n", &format!("SELECT iso_date({call})"));
    assert_eq!(read("'1/2/2026 12:05 am', 'mdy'"), Ok(json!(["2026-01-02 00:05:00"])));
    assert!(read("'1/2/2026'").unwrap_err().contains("'dmy'"));
    assert!(read("'31/1/2026', 'mdy'").unwrap_err().contains("not a date"));
}

#[test]
fn identifiers_keep_every_digit() {
    for (name, cells) in [
        ("version", ["1.1", "1.10", "1.9", "2.0"]),
        ("diagnosisCode", ["250.10", "250.1", "401.9", "311"]),
        ("Phone No.", ["555 123 456", "555 123 457", "555 123 458", "555 123 459"]),
        ("ts", ["1712345678.123400", "1712345678.123401", "1712345678.123402", "1712345678.123403"]),
        ("card", ["4111111111111111.0", "4111111111111112.0", "4111111111111113.0", "4111111111111114.0"]),
    ] {
        assert_eq!(firsts(column(name, cells), &format!("SELECT \"{name}\" FROM data")), Ok(json!(cells)));
    }
    let ids = r#"[{"n":9007199254740993},{"n":18446744073709551615},{"n":123456789012345678901234567891}]"#;
    let exact = json!([9007199254740993_u64, "18446744073709551615", "123456789012345678901234567891"]);
    assert_eq!(firsts(ids, "SELECT n FROM data"), Ok(exact.clone()));
    assert_eq!(jq(ids, "map(.n)"), Ok(json!([exact[0], u64::MAX, exact[2]])));
}

#[test]
fn text_matches_however_its_accents_and_truths_are_spelled() {
    let cities = column("city", ["Orle\u{301}ans", "Orléans", "Le\u{a0}Mans", "Nice"]);
    assert_eq!(
        firsts(&cities, "SELECT name FROM data WHERE city IN ('Orléans', 'Le Mans')"),
        Ok(json!(["A", "B", "C"]))
    );
    assert_eq!(firsts(&cities, "SELECT count(DISTINCT city) FROM data"), Ok(json!([3])));
    let remark = |table: &str| layout::survey(&Input::bytes(table.as_bytes())).unwrap()["remark"].clone();
    assert_eq!(remark(&cities), Value::Null);
    for twin in ["leeds", "Leeds.", "Ｌｅｅｄｓ"] {
        let remark = remark(&column("city", ["Leeds", "York", twin, "Hull"]));
        assert!(remark.as_str().unwrap().contains(&format!("both \"Leeds\" and \"{twin}\"")), "{remark}");
    }
    let paid = column("paid", ["TRUE", "False", "true", "FALSE"]);
    for truth in ["true", "'true'"] {
        assert_eq!(firsts(&paid, &format!("SELECT name FROM data WHERE paid = {truth}")), Ok(json!(["A", "C"])));
    }
}

#[test]
fn json_is_read_whatever_surrounds_it_and_never_as_csv() {
    let rows = json!([{ "a": 1, "b": null }, { "a": 2, "b": "x, y" }]);
    let body = serde_json::to_string_pretty(&rows).unwrap();
    for form in [
        format!("// Orders, as of today\n{body}\n"),
        format!("/* Orders,\n all */ {}", body.replace("1,", "1, // one")),
        format!("```json\n{body}\n```\n"),
        format!("Here it is, as asked:\n\n```\n{body}\n```\nAnything else, [just] ask."),
        body.replace("null", "NaN,").replace("}\n]", "},\n]"),
        "# rows\n{\"a\":1,\"b\":NaN}\n{\"a\":2,\"b\":\"x, y\"}\n".into(),
    ] {
        assert_eq!(jq(&form, "."), Ok(rows.clone()), "{form}");
        assert_eq!(sql(&form, "SELECT * FROM data"), Ok(rows.clone()), "{form}");
    }
    assert!(jq(format!("Orders, as of today\n{body}"), ".").unwrap_err().contains("before the JSON on line 2"));
    assert!(jq(format!("```\n{body}\n```\n```\n[3]\n```"), ".").unwrap_err().contains("second fenced block"));
    assert_eq!(firsts("# by Al\na,b\n1,2\n", "SELECT b FROM data"), Ok(json!([2])));
}

#[test]
fn no_encoding_is_guessed() {
    let cyrillic = b"id;name\n1;Al\n2;\xc0\xed\xff\n";
    assert!(sql(cyrillic, "SELECT * FROM data").unwrap_err().contains("line 3 is not UTF-8"));
    assert!(ask(cyrillic, Query::Read { offset: 0, limit: 9 }).unwrap_err().contains("line 3 is not UTF-8"));
    assert!(ask(cyrillic, Query::Grep { pattern: "Аня".into() }).unwrap_err().contains("encoding"));
    assert_eq!(ask(cyrillic, Query::Grep { pattern: "Al".into() }), Ok(json!([{ "line": 2, "text": "1;Al" }])));
    let named = |encoding| {
        let query = Query::Jq { expr: ".[1].name".into() };
        survey_and_run(&Input::bytes(cyrillic).in_encoding(Some(encoding)), query, 4096)
    };
    assert_eq!(named("windows-1251"), Ok(json!("Аня")));
    assert_eq!(named("shift_jis"), Err("line 3 is not Shift_JIS text".into()));
}

#[test]
fn sql_and_jq_have_their_usual_functions() {
    let table = "n,tag\n2.5,a\n4,\"b\"\"\"\n9,\n-1,ab\n";
    for (call, expected) in [
        ("floor(n)", json!([2.0, 4, 9, -1])),
        ("sqrt(ceil(n) + 1) FROM data WHERE n < 3 --", json!([2.0, 0.0])),
        ("ln(n) IS NULL", json!([0, 0, 0, 1])),
        ("power(n, 2) + mod(7, 4) + log(100) + log(2, 1)", json!([11.25, 21.0, 86.0, 6.0])),
        ("tag REGEXP '^a'", json!([1, 0, null, 1])),
        ("median(n)", json!([3.25])),
        ("round(stddev(n), 3)", json!([4.151])),
    ] {
        assert_eq!(firsts(table, &format!("SELECT {call} FROM data")), Ok(expected), "{call}");
    }
    for (expr, expected) in [
        (".[] | [.n, .tag] | @csv", json!(["2.5,\"a\"", "4,\"b\"\"\"", "9,", "-1,\"ab\""])),
        (r#"["a\tb\\", null, "", true] | @tsv"#, json!("a\\tb\\\\\t\t\ttrue")),
        (r#"map(.tag) | join("-")"#, json!("a-b\"--ab")),
        (r#"map(select(.tag | IN("a", "ab")).n)"#, json!([2.5, -1])),
        (r#"INDEX(.n)["9"].n"#, json!(9)),
        (r#"[{name: "a", value: false}, {key: 1}] | from_entries"#, json!({ "a": false, "1": null })),
        ("[{a: [1]} | leaf_paths]", json!([["a", 0]])),
        ("[{a: [1]} | tostream]", json!([[["a", 0], 1], [["a", 0]], [["a"]]])),
        (r#"0 | todate | test("^1970")"#, json!(true)),
    ] {
        assert_eq!(jq(table, expr), Ok(expected), "{expr}");
    }
}

/// Written by openpyxl: a sheet of notes, one of sales under a title, and one of regions with a formula.
#[test]
fn a_workbook_is_a_table_for_each_sheet() {
    let book = include_bytes!("../fixtures/sales.xlsx");
    let facts = layout::survey(&Input::bytes(book)).unwrap();
    assert_eq!([&facts["kind"], &facts["rows"]], [&json!("workbook"), &json!(2)]);
    assert_eq!(facts["sheets"], json!(["Notes", "Sales", "Sales regions"]));
    let rows = json!([
        { "sku": "007", "city": "Leeds", "sold": "2026-03-04", "amount": 1.234 },
        { "sku": "010", "city": "York, N.", "sold": "2026-03-05 14:30:00", "amount": 2.5 },
    ]);
    assert_eq!(sql(book, "SELECT * FROM data"), Ok(rows.clone()));
    assert_eq!(jq(book, "."), Ok(rows));
    let joined = "SELECT region FROM Sales JOIN \"Sales regions\" USING (city) WHERE amount < 2";
    assert_eq!(firsts(book, joined), Ok(json!(["North"])));
    assert!(sql(book, "SELECT sum(target) FROM \"Sales regions\"").unwrap_err().contains("#NOT CALCULATED"));
    assert!(sql(&book[..200], "SELECT * FROM data").unwrap_err().contains("binary"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_give_the_surveyed_rows_or_an_error(
        content in prop::collection::vec(prop::sample::select(b"ab10,,;.\"\n\n\r \xe9\0".as_slice()), 0..80),
    ) {
        if let Ok(rows) = read_table(&content) {
            let survey = layout::survey(&Input::bytes(&content)).unwrap();
            prop_assert_eq!(&survey["rows"], &json!(rows.as_array().unwrap().len()));
        }
    }

    #[test]
    fn quoted_cells_come_back_whole(notes in prop::collection::vec("x[a-zé,\"\n]{0,8}x", 1..20)) {
        let line = |(at, note): (usize, &String)| format!("{at},\"{}\"\n", note.replace('"', "\"\""));
        let content = format!("n,note\n{}", notes.iter().enumerate().map(line).collect::<String>());
        let rows = notes.iter().enumerate().map(|(at, note)| json!({ "n": at, "note": note }));
        prop_assert_eq!(read_table(content.as_bytes()), Ok(rows.collect()));
    }
}
