//! Any bytes give rows that all have the same columns, or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(table) = sluicegate_query::read_table(bytes) {
        let columns = |row: &serde_json::Value| row.as_object().expect("a row").keys().cloned().collect::<Vec<_>>();
        let rows = table.as_array().expect("a list of rows");
        assert!(rows.windows(2).all(|pair| columns(&pair[0]) == columns(&pair[1])));
    }
});
