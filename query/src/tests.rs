use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn ask(content: impl AsRef<[u8]>, query: Query) -> Outcome {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    survey_and_run(&Input::File(file.into()), query, 4096)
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
    let forms: [&[u8]; 14] = [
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
        b"id;name;amount\n007;Zo\xeb;1234,5\n010;Al;-2\n",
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
    assert!(sql("```json\n[{\"a\":1},{\"a\":2}]\n```", "SELECT * FROM data").unwrap_err().contains("not CSV"));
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
    assert_eq!(sql(stray, "SELECT item FROM data WHERE price < 100"), Ok(json!([{ "item": "c" }])));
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

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_give_the_surveyed_rows_or_an_error(
        content in prop::collection::vec(prop::sample::select(b"ab10,,;.\"\n\n\r \xe9\0".as_slice()), 0..80),
    ) {
        if let Ok(rows) = read_table(&content) {
            let survey = layout::survey(&Input::Bytes(content.into())).unwrap();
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
