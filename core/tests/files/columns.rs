//! Column roles, and the pass-through cells of inserted rows.

use crate::*;

#[test]
fn inserted_rows_copy_only_columns_that_are_constant_in_their_series() {
    assert_fill(
        "No,agency_cd,site_no,time,flow,flow_qc,wind,station
1,USGS,03335500,2024-01-13 00:00,10,1,NW,A
2,USGS,03335500,2024-01-13 01:00,20,1,N,A
«,USGS,03335500,2024-01-13 02:00,30,,,A
»3,USGS,03335500,2024-01-13 03:00,40,1,N,A
",
    );
    assert_fill(",time,NO,list\n0,1,4,\n1,2,7,\"118,118,118,118,118\"\n«,3,8,\n»2,4,9,\n");
}

#[test]
fn contiguous_and_interleaved_stations_are_detected() {
    assert_fill("Ort,time,a,b\nX,1,1,0\nX,2,2,0\n«X,3,3,0\n»X,4,4,0\nY,1,10,0\nY,2,«20»,0\nY,3,30,0\n");
    assert_fill("time,device_id,a,b\n1,7,1,0\n1,9,10,0\n2,7,2,0\n«2,9,20,0\n»3,7,3,0\n3,9,30,0\n");
    assert!(
        read_table("time,mode,a,b\n1,on,1,0\n2,on,2,0\n3,off,3,0\n4,off,4,0\n5,on,5,0\n")
            .detected_format()
            .series
            .is_empty()
    );
}

#[test]
fn options_override_detection() {
    assert_fill_with_options("step,a,b\n1,1,1\n2,,«2»\n3,3,3\n", r#"{"ignore":["A"]}"#);
    assert_fill_with_options("step,a,qc\n1,1,1\n2,1,«2»\n3,1,3\n", r#"{"include":["qc"]}"#);
    assert_fill_with_options("step,a\n1,1\n2,«2»\n9,3\n", r#"{"time":"none"}"#);
    assert_fill_with_options("x,y\n1,1\n2,2\n«3,3\n»4,4\n", r#"{"time":"x"}"#);
    assert_fill_with_options("0,1\n1,1\n2,«2»\n3,3\n", r#"{"header":1}"#);
    assert_fill_with_options("step:a\n1:1\n2:«2»\n3:3\n", r#"{"separator":":"}"#);
    assert_fill_with_options("g,step,a\n1,1,1\n1,2,«1»\n2,3,9\n2,4,9\n", r#"{"series":["g"]}"#);
}

#[test]
fn integer_device_ids_are_keys_but_an_alternating_sensor_is_not() {
    let find_keys = |format_row: &dyn Fn(usize) -> String| {
        let text: String = (0..40).map(|row| format_row(row) + "\n").collect();
        read_table(&format!("step,first,second\n{text}")).detected_format().series.clone()
    };
    assert_eq!(find_keys(&|row| format!("{},{},{}.5", row / 2, 1 + row % 2, 500 * (row % 2) + row / 2)), ["first"]);
    assert_eq!(find_keys(&|row| format!("{},{},{}.5", row % 20, row / 20, row % 7)), ["first"]);
    assert!(find_keys(&|row| format!("{},{},{}.5", row / 2, [350, 10][row % 2], row / 2)).is_empty());
    assert!(find_keys(&|row| format!("{},{},{}", row / 2, [350, 10][row % 2], row % 2)).is_empty());
    assert!(find_keys(&|row| format!("{},{},{}.5", row / 2, row % 2, 300 * (row % 2) + row / 2)).is_empty());
}
