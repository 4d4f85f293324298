//! Files with one JSON object on each line.

use crate::*;

#[test]
fn objects_keep_their_text_outside_the_filled_values() {
    let annotated = r#"{"t":1,"id":"a\u00e9","v":1.50,"on":true,"tags":[1, "x"],"p":{"q":"10"}}
{ "t":2,"id":"a\u00e9","v":2.50,"on":true,"tags":[], "p":{"q":"20"} }

{"t": 3, "id": "a\u00e9", "v": «null¦3.50», "on": true«, "p": {"q": "30"}»}
«{"t": 4, "id": "a\u00e9", "v": 4.50, "on": true, "p": {"q": "40"}}
»{"t":5,"id":"a\u00e9","v":5.50,"on":true,"tags":null,"p":{"q":"50"}}
{"t":6,"id":"a\u00e9","v":6.50,"on":false,"p":{"q":"60"}}
{"t":7,"id":"a\u00e9","v":7."#;
    assert_fill(annotated);
    assert_fill(&format!("\u{FEFF}{}", annotated.replace('\n', "\r\n")));
    assert_eq!(list_sensor_names(&read_table(&parse_fill_case(annotated).input)), ["v", "on", "p.q"]);
}

#[test]
fn new_keys_and_forecasts_are_json() {
    let FillCase { input, expected } = parse_fill_case(
        "{\"step\":1,\"a\":1«,\"a_flag\":null»}\n{\"step\":2,\"a\":«null¦2,\"a_flag\":\"filled\"»}\n{\"step\":3,\"a\":3«,\"a_flag\":null»}\n",
    );
    for text in [&input, &expected] {
        let filled =
            try_fill(text.as_bytes(), &ReadOptions::default(), FillOptions { flags: true, ..FillOptions::default() });
        assert_eq!(String::from_utf8(filled.unwrap()).unwrap(), expected);
    }
    assert_eq!(forecast_text(&input, 2).unwrap(), "{\"step\":4,\"a\":3}\n{\"step\":5,\"a\":3}\n");
}

#[test]
fn errors_name_the_line_of_the_file() {
    assert_rejected(
        "{\"step\":1,\"a\":1}\n\n{\"step\":2,\"a\":\"x\"}\n{\"step\":3,\"a\":1}\n",
        r#"line 3, column "a": "x""#,
    );
    assert_rejected("{\"step\":1,\"a\":1}\n{\"step\":2,\"a\":}\n", "line 2: invalid JSON");
    for document in ["[{\"step\":1,\"a\":1}]", "[\n{\"a\":1}\n]", "{\n\"a\": [1, 2]\n}\n"] {
        assert_rejected(document, "one complete object on each line");
    }
    assert_fill("{\"site\": \"X\"}\nstep,a\n1,1\n2,«2»\n3,3\n");
}

#[test]
fn random_objects_are_filled_as_valid_json_with_their_readings() {
    const VALUES: [&str; 10] = ["1.5", "2", "-3e0", "7", "4.25", "null", "null", "\"NA\"", "{\"x\":1}", "{\"x\":null}"];
    let (seeds, mut filled_count) = (properties::list_seeds(100), 0);
    for seed in seeds.clone() {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut format_object = |step: usize| {
            let members = ["a", "b\\\"", "ü"].map(|key| format!(",\"{key}\":{}", rng.choice(VALUES).unwrap()));
            format!("{{\"step\":{step}{}}}\n", members[..rng.usize(1..=3)].concat())
        };
        let input: String = [1, 2, 3, 5, 6].map(&mut format_object).concat();
        let Ok(filled) = try_fill(input.as_bytes(), &ReadOptions::default(), FillOptions::default()) else { continue };
        let parse_lines = |text: &str| -> Vec<serde_json::Value> {
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let mut objects = parse_lines(str::from_utf8(&filled).unwrap());
        assert_eq!(objects.remove(3)["step"], 4, "{input}");
        for (before, after) in parse_lines(&input).iter().zip(&objects) {
            for pointer in ["/step", "/a", "/a/x", "/b\"", "/b\"/x", "/ü", "/ü/x"] {
                let reading = before.pointer(pointer).filter(|value| value.is_number());
                assert!(reading.is_none() || reading == after.pointer(pointer), "{input}");
            }
        }
        filled_count += 1;
    }
    assert!(2 * filled_count > seeds.count(), "only {filled_count} files were filled");
}
