//! Blocks above the header, two-line headers, and messages among the rows.

use crate::*;

const ROWS: &str = "2024-01-13 00:00,1,5\n2024-01-13 01:00,«2»,5\n2024-01-13 02:00,3,6\n2024-01-13 03:00,4,6\n\
    2024-01-13 04:00,3,6\n2024-01-13 05:00,4,6\n2024-01-13 06:00,3,6\n2024-01-13 07:00,4,6\n";

#[test]
fn blocks_above_the_rows_do_not_name_the_sensors() {
    for (preamble, names) in [
        ("Station,Latitude,Longitude,Start date\nX,45.1,5.2,2024-01-01\n\nt,a,b\n", ["a", "b"]),
        ("Date installed,Height,Depth\n2020-01-01,2,3\n\nMoment,a,b\n", ["a", "b"]),
        ("time,a,b\n,1021,1022\n,Avg,Max\n", ["a", "b"]),
        ("a,Air temperature,degC\nb,Relative humidity,percent\ntime,a,b\n", ["a", "b"]),
        ("Start,2024-01-13 00:00\n", ["column 2", "column 3"]),
        (",Air,Soil\ntime,temp,temp\n", ["Air temp", "Soil temp"]),
        (",°C,%\ntime,a,b\n", ["a", "b"]),
        ("Logger\0\0\0\0\0\0\ntime,a\0\0\0,b\n", ["a", "b"]),
    ] {
        assert_fill(&format!("{preamble}{ROWS}"));
        assert_eq!(
            list_sensor_names(&read_table(&parse_fill_case(&format!("{preamble}{ROWS}")).input)),
            names,
            "{preamble}"
        );
    }
}

#[test]
fn new_columns_under_a_two_line_header_are_recognised_again() {
    let input = parse_fill_case(&format!(",Air,Soil\ntime,temp,temp\n{ROWS}")).input;
    let fill_with_flags =
        |text: &[u8]| try_fill(text, &ReadOptions::default(), FillOptions { flags: true, ..FillOptions::default() });
    let filled = fill_with_flags(input.as_bytes()).unwrap();
    assert!(filled.starts_with(b",Air,Soil\ntime,temp,temp,Air temp_flag,Soil temp_flag\n"));
    assert_eq!(fill_with_flags(&filled).unwrap(), filled);
}

#[test]
fn messages_among_the_rows_are_copied() {
    for message in [
        "Power lost",
        "Power lost for 65 minutes,,",
        "2024-01-13 02:30 logger restarted",
        "2024-01-13 02:30,Battery low",
        "\0\0\0",
        "s,C,V",
    ] {
        let rows = ROWS.replace("2024-01-13 03:00,4,6\n", &format!("«2024-01-13 03:00,3,6\n»{message}\n"));
        assert_fill(&format!("time,a,b\ns,C,V\n{rows}"));
    }
    assert_fill(&format!("time,a,b\n{ROWS}\0\0\0\0"));
    assert_fill("step a b\n1 1 5\n2 2 5\n«3 3 5\n»Reset after 65 minutes\n4 4 5\n5 1 5\n");
}

#[test]
fn a_second_table_or_a_row_without_a_time_is_an_error() {
    let rows = parse_fill_case(ROWS).input;
    assert_rejected(&format!("time,a,b\n{rows}{rows}\ntime,c,d\n{rows}"), "line 19: another table starts here");
    assert_rejected(&format!("time,a,b\n{rows}oops,1,2\n{rows}"), r#"line 10, column "time": "oops""#);
    assert_rejected(&"t,a\n1,2\n".chars().flat_map(|character| [character, '\0']).collect::<String>(), "not text");
}
