//! Cells that are not plain numbers: censored readings, true and false, compass points, codes and missing marks.

use crate::*;

/// Formats a file with one sensor, whose space-separated `cells` are at consecutive steps.
fn format_column(cells: &str) -> String {
    let rows = cells.split(' ').enumerate().map(|(step, text)| format!("{step},{text},{}.5\n", step % 3));
    "step,a,b\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn censored_readings_get_a_substitute_within_their_bound() {
    for (cells, expected) in [
        ("<0.4 <0.4 ≤0.4 1.0", [0.2, 0.2, 0.2, 1.0]),
        ("-5 <3 >=9 1", [-5.0, 3.0, 9.0, 1.0]),
        ("Low 40 400 HIGH", [40.0, 40.0, 400.0, 400.0]),
        ("0.3 T trace 2.0", [0.3, 0.0, 0.0, 2.0]),
        ("1.5kW <500W 2kW >3kW", [1.5, 0.25, 2.0, 3.0]),
        (">9999 12 >9999 15", [9999.0, 12.0, 9999.0, 15.0]),
    ] {
        assert_eq!(read_table(&format_column(cells)).frame().columns[0].values, expected, "{cells}");
        assert_fill(&format_column(cells));
    }
    assert_fill("step;a\n1;<0,50\n2;«0,75»\n3;1,25\n4;2,00\n");
    assert_fill_with_options(&format_column("1 «T¦2» 3"), r#"{"missing":["T"]}"#);
}

#[test]
fn words_are_not_exported_as_numbers() {
    for (cells, expected) in [("<0.4 1.0 2.0", [None, Some(1.0)]), ("on off on", [None, None])] {
        let table = read_table(&format_column(cells));
        let rows = (0..3).map(|source| Row { time: table.frame().times[source], source, is_inserted: false });
        let output = Output::from_frame(table.frame(), rows.collect());
        assert_eq!([0, 1].map(|row| table.edit(&output).unwrap().get_number(row, 1)), expected);
    }
}

#[test]
fn binary_words_and_compass_points_are_filled_in_their_spelling() {
    for cells in [
        "TRUE «TRUE» TRUE FALSE «NA¦FALSE» FALSE",
        "\"on\" «\"on\"» \"on\" \"off\"",
        "Nein «Nein» Nein Ja",
        "False «False» False False",
        "E SE S NW «N» NE",
        "wsw w nnw «n» nne e",
        "N NO «O» SO S W",
    ] {
        assert_fill(&format_column(cells));
    }
    for cells in ["true  true true", "N  S N", "NW  calm N NE"] {
        assert_eq!(list_sensor_names(&read_table(&format_column(cells))), ["b"], "{cells}");
    }
}

#[test]
fn a_column_of_ones_with_few_gaps_is_a_constant() {
    assert_fill(&format_column(&format!("{}«1» 1", "1 ".repeat(20))));
    assert_fill(&format_column(&"1  1.0 NA ".repeat(5)));
}

#[test]
fn inserted_rows_use_the_missing_mark_of_the_file() {
    assert_fill("step a note\n1 1 x\n2 «?¦2» y\n«3 3 ?\n»4 4 z\n");
    assert_fill("step,a,note\n1,1,x\n2,2,NA\n«3,3,NA\n»4,4,z\n");
    assert_fill("step,a,note\n1,1,x\n2,2,None\n«3,3,\n»4,4,z\n");
}

#[test]
fn inserted_rows_copy_constant_codes_unless_they_describe_readings() {
    for name in ["a_cd", "a uncertainty code", "code", "flag"] {
        assert_fill(&format!("step,a,{name},zip code\n1,1,A,02139\n2,2,A,02139\n«3,3,,02139\n»4,4,A,02139\n"));
    }
}

#[test]
fn labels_that_differ_only_in_normalisation_are_one_series() {
    let text = "step,site,a,b\n1,Zürich,1,0\n2,Zürich,2,0\n«3,Zürich,3,0\n»4,Zu\u{308}rich,4,0\n";
    assert_fill(text);
    assert_fill(&format!("{text}1,Bern,9,0\n2,Bern,8,0\n"));
}

#[test]
fn bounded_readings_are_not_angles() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let generators: [fn(f64, f64) -> f64; 4] = [
        |step, noise| 180.0 + 175.0 * (step / 20.0).sin() + 5.0 * noise,
        |_, noise| 359.0 * noise.powi(6),
        |step, noise| (360.0 * (step / 8.0).sin() * noise.sqrt()).max(0.0),
        |step, _| 355.0 * (step / 7.0 % 2.0).floor(),
    ];
    for (index, generate) in generators.into_iter().enumerate() {
        let cells: Vec<_> = (0..1000).map(|step| format!("{:.0}", generate(step.into(), rng.f64()))).collect();
        let kind = inspect(read_table(&format_column(&cells.join(" "))).frame()).unwrap().columns.swap_remove(0).kind;
        assert_ne!(kind, "angle", "generator {index}");
    }
}
