//! The output of an earlier fill, and a history file, as inputs.

use gapweave_core::*;

use crate::{assert_fill, read_table, try_fill};

#[test]
fn earlier_fills_are_filled_again_and_their_columns_rewritten() {
    assert_fill("step,a,a_flag\n1,2,\n2,«9¦4»,filled\n3,6,\n«4,8,filled\n»5,10,\n");
    // Without the `intervals` option, a new fill has no bounds.
    assert_fill("step,a,a_lo,a_hi\n1,2,2,2\n2,«9,8,10¦4,,»\n3,6,6,6\n4,5,5,5\n");
    assert_fill(
        "time,name,value,value_flag\n2024-01-13,a,2,\n2024-01-13,b,1,\n2024-01-14,a,«9¦4»,filled\n2024-01-14,b,3,\n2024-01-15,a,6,\n2024-01-15,b,2,\n",
    );
}

#[test]
fn second_fill_reproduces_the_first() {
    let fill_with_bounds = |text: &[u8]| {
        let options = FillOptions { intervals: Some(0.9), flags: true, ..FillOptions::default() };
        String::from_utf8(try_fill(text, &ReadOptions::default(), options).unwrap()).unwrap()
    };
    let first = fill_with_bounds(b"step,a,b\n1,2.5,1.0\n2,,3.0\n3,6.5,\n4,5.0,2.0\n5,4.0,7.0\n");
    assert_eq!(fill_with_bounds(first.as_bytes()), first);
    assert!(fill_with_bounds(format!("{first}6,3.5,4.0\n").as_bytes()).ends_with("\n6,3.5,4.0,3.5,3.5,,4.0,4.0,\n"));
}

#[test]
fn logged_minimum_and_maximum_remain_sensors() {
    assert_fill("step,a,a_lo,a_hi\n1,2,1,3\n2,9,8,10\n3,6,6,6\n4,5,«5»,7\n5,5,4,6\n");
}

#[test]
fn history_is_context_and_is_matched_by_series_and_column_name() {
    let history = read_table("step,station,b,A\n1,y,0,10\n1,x,0,1\n2,y,5,20\n2,x,5,2\n3,x,9,99\n");
    let table = read_table("step,station,a,b\n3,x,,1\n4,x,4,2\n3,y,,1\n4,y,40,2\n");
    let options = FillOptions { history: Some(table.align_history(&history)), ..FillOptions::default() };
    let actual = try_fill(b"step,station,a,b\n3,x,,1\n4,x,4,2\n3,y,,1\n4,y,40,2\n", &ReadOptions::default(), options);
    assert_eq!(String::from_utf8(actual.unwrap()).unwrap(), "step,station,a,b\n3,x,3,1\n4,x,4,2\n3,y,30,1\n4,y,40,2\n");

    let options = FillOptions { history: Some(table.frame().clone()), ..FillOptions::default() };
    let error = try_fill(b"step,a\n1,1\n2,\n3,3\n", &ReadOptions::default(), options).unwrap_err();
    assert_eq!(error.option, Some("history"));
}

#[test]
fn history_of_a_single_station_is_matched_by_its_label() {
    let input = "step,station,a,b\n3,y,,1\n4,y,40,2\n";
    let fill_with_history = |history: &str| {
        let history = Some(read_table(input).align_history(&read_table(history)));
        try_fill(input.as_bytes(), &ReadOptions::default(), FillOptions { history, ..FillOptions::default() })
    };
    for rows in ["1,x,1,0\n1,y,10,0\n2,x,2,5\n2,y,20,5\n", "1,y,10,0\n2,y,20,5\n"] {
        let actual = fill_with_history(&format!("step,station,a,b\n{rows}")).unwrap();
        assert_eq!(String::from_utf8(actual).unwrap(), "step,station,a,b\n3,y,30,1\n4,y,40,2\n");
    }
    assert_eq!(fill_with_history("step,station,a,b\n1,x,1,0\n2,x,2,5\n").unwrap_err().option, Some("history"));
}

#[test]
fn repaired_flag_survives_a_second_fill() {
    assert_fill("step,a,a_flag\n1,2,\n2,«9¦4»,repaired\n3,6,\n");
}
