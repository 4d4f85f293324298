//! Long tables, which have one row for each reading.

use crate::*;

pub const ENTITY_STATES: &str = "entity_id,state,last_changed
sensor.power,10,2025-01-01T11:00:00.000Z
sensor.power,«unavailable¦20»,2025-01-01T12:00:00.000Z
«sensor.power,30,2025-01-01T13:00:00.000Z
»sensor.power,40,2025-01-01T14:00:00.000Z
switch.pump,on,2025-01-01T11:00:00.000Z
switch.pump,off,2025-01-01T12:00:00.000Z
switch.pump,on,2025-01-01T14:00:00.000Z
sensor.hertz,49.90,2025-01-01T12:00:07.000Z
sensor.hertz,«unknown¦50.00»,2025-01-01T13:00:07.000Z
sensor.hertz,50.10,2025-01-01T14:00:07.000Z
";

#[test]
fn each_name_is_a_sensor_with_its_own_rows() {
    assert_fill(ENTITY_STATES);
    let table = read_table(&parse_fill_case(ENTITY_STATES).input);
    let names: Vec<_> = table.frame().columns.iter().map(|column| &column.name).collect();
    assert_eq!((names, table.frame().times.len()), (vec![&"sensor.power".into(), &"sensor.hertz".into()], 4));
}

#[test]
fn a_forecast_has_a_row_for_each_sensor() {
    let forecast = forecast_text("time,name,value\n1,a,1\n1,b,5.5\n2,a,2\n2,b,6.5\n", 2).unwrap();
    assert_eq!(forecast, "time,name,value\n3,a,2\n3,b,6.5\n4,a,2\n4,b,6.5\n");
}

#[test]
fn annotation_rows_and_duplicate_times_are_preserved() {
    assert_fill(
        "#group,false,true,false,false,true
#datatype,long,dateTime:RFC3339,dateTime:RFC3339,double,string
,table,_start,_time,_value,_field
,0,2024-11-01T00:00:00Z,2024-11-01T19:00:00Z,1,light
,0,2024-11-01T00:00:00Z,2024-11-01T20:00:00Z,2,light
«,0,2024-11-01T00:00:00Z,2024-11-01T21:00:00Z,3,light
»,0,2024-11-01T00:00:00Z,2024-11-01T22:00:00Z,4,light

#group,false,true,false,false,true
#datatype,long,dateTime:RFC3339,dateTime:RFC3339,double,string
,table,_start,_time,_value,_field
,1,2024-11-01T00:00:00Z,2024-11-01T19:00:00Z,10,heat
,1,2024-11-01T00:00:00Z,2024-11-01T19:00:00Z,30,heat
,1,2024-11-01T00:00:00Z,2024-11-01T20:00:00Z,«30»,heat
,1,2024-11-01T00:00:00Z,2024-11-01T21:00:00Z,40,heat
",
    );
}
