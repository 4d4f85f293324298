//! Separators, numbers, titles, units and encodings.

use crate::*;

#[test]
fn separators_and_line_endings_are_preserved() {
    for separator in [",", ";", "\t", "|", ", "] {
        for line_ending in ["\n", "\r\n", "\r", "\r\r\n"] {
            assert_fill(
                &"step,a,b\n1,1.5,10\n2,«2.5»,20\n«3,3.5,30\n»4,4.5,40\n"
                    .replace(',', separator)
                    .replace('\n', line_ending),
            );
        }
    }
    assert_fill("step,a\n1,1\n«2,2\n»3,3\n4,«4»\n5,5");
}

#[test]
fn column_alignment_is_preserved() {
    assert_fill(
        "#YY  MM DD hh mm WSPD   PRES  VIS
#yr  mo dy hr mn m/s     hPa  nmi
2019 04 02 13 50  8.0 1007.0   MM
2019 04 02 13 40 «  MM¦10.0» 1007.1   MM
«2019 04 02 13 30 12.0 1007.2   MM
»2019 04 02 13 20 14.0 1007.3   MM
",
    );
    assert_fill(
        "time  air temp\n2024-01-13 00:00  1.0\n«2024-01-13 01:00  2.0\n»2024-01-13 02:00  3.0\n2024-01-13 03:00  1.0\n",
    );
    assert_fill("# time a\n2024-01-13 00:00 1\n«2024-01-13 01:00 2\n»2024-01-13 02:00 3\n2024-01-13 03:00 1\n");
}

#[test]
fn decimal_and_thousands_separators_are_preserved() {
    assert_fill(
        "Date;Time;CO;;\n10/03/2004;18.00.00;2,6;;\n10/03/2004;19.00.00;«2,3»;;\n10/03/2004;20.00.00;2;;\n;;;;\n",
    );
    assert_fill("step,a\n1,\"1,5\"\n2,«\"2,5\"»\n3,\"3,5\"\n");
    assert_fill("step,a\n1,\"1,013\"\n2,«\"1,003\"»\n3,993\n");
    assert_fill("step;a\n1;1.013,5\n2;«1.015,5»\n3;1.017,5\n");
    assert_fill("step;a\n1;−1 013,5\n2;«-1 015,5»\n3;−1 017,5\n");
    assert_fill("temp\n21,5\n«22,0»\n22,5\n");
    assert_rejected("step;a\n1;987\n2;\n3;1,013\n", "--decimal");
    assert_fill_with_options("step;a\n1;987\n2;«1,000»\n3;1,013\n", r#"{"decimal":"."}"#);
}

#[test]
fn units_and_currencies_in_cells_are_preserved() {
    assert_fill("step,a\n1,-$1.50\n2,«-$0.50»\n3,$0.50\n");
    assert_fill("step,a,b\n1,21.5 °C,40%\n2,«22.0 °C»,«45%»\n3,22.5 °C,50%\n");
    assert_fill("step,a\n1,700 W\n2,800 W\n3,«1000 W»\n4,1.2 kW\n");
    assert_fill("step,a\n1,1.0 kW\n2,1.1 kW\n3,«1 kW»\n4,900 W\n");
}

#[test]
fn titles_comments_unit_rows_and_footers_are_preserved() {
    let body = "2024-01-13 00:00,1,5\n2024-01-13 01:00,«2»,5\n2024-01-13 02:00,3,6\n";
    for preamble in [
        "\u{FEFF}\"Plot Title: Creek\"\ntime,a,b\n",
        "sep=,\ntime,a,b\n",
        "# Site: X,,\n# it's a \"test,,\ntime,a,b\n",
        "Station,12,\nStart,2024-01-13,\n\ntime,a,b\n",
        "2024-01-13,Export\ntime,a,b\n,°C,%\n",
        "\"TOA5\",\"31\",\"CR1000\"\n\"time\",\"a\",\"b\"\n\"TS\",\"C\",\"V\"\n\"\",\"Smp\",\"Avg\"\n",
    ] {
        assert_fill(&format!("{preamble}{body}\n# joined\ntime,a,b\n2024-01-13 03:00,4,6\nTotal,10,22\n"));
        let names: Vec<_> = read_table(&parse_fill_case(&format!("{preamble}{body}")).input)
            .frame()
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        assert_eq!(names, ["a", "b"], "{preamble}");
    }
    assert_fill("Serial,1234\nstep,a\n1,1\n2,«2»\n3,3\n");
    assert_fill("step,1,2\n1,1,1\n2,«2»,1\n3,3,1\n");
    assert_fill("2024-01-13,1\n«2024-01-14,2\n»2024-01-15,3\n2024-01-16,1\n");
}

#[test]
fn utf16_and_latin1_round_trip() {
    let FillCase { input, expected } = parse_fill_case("\u{FEFF}step,°C,°C\n1,1,2\n2,«2»,2\n3,3,2\n");
    let encoders: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| text.chars().skip(1).map(|character| character as u8).collect(),
    ];
    for encode in encoders {
        assert_eq!(
            try_fill(&encode(&input), &ReadOptions::default(), FillOptions::default()).unwrap(),
            encode(&expected)
        );
    }
}

#[test]
fn new_columns_use_the_dialect_and_escape_formula_names() {
    let FillCase { input, expected } = parse_fill_case(
        "title\nstep;\"a;b\";=c«;\"a;b_flag\";'=c_flag»\n;m;s«;;»\n1;1,5;1«;;»\n2;«2,5»;1«;filled;»\n3;3,5;1«;;»\n",
    );
    let flagged =
        try_fill(input.as_bytes(), &ReadOptions::default(), FillOptions { flags: true, ..FillOptions::default() });
    assert_eq!(String::from_utf8(flagged.unwrap()).unwrap(), expected);
}

#[test]
fn cell_offsets_beyond_16_bits_are_indexed() {
    for length in [65_529, 65_533, 65_534, 140_000] {
        let note = "x".repeat(length);
        assert_fill(&format!("step,note,a,b\n1,{note},1,10\n2,\"{note}\",«¦2»,20\n3,{note},3,«¦30»\n4,ok,4,40\n"));
    }
}
