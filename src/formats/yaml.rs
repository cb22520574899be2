//! Limits on a YAML text's shape, checked before it is loaded.
//!
//! The loader holds every value in memory at once, and its scanner takes time in the square of the nesting.
//! Its own parser is streamed here, so that no spelling reads one way to the check and another to the loader.

use std::mem::MaybeUninit;

use libyaml_rs as libyaml;

const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 1_000_000;

/// A syntax error passes: the loader stops at the same place, and describes it.
pub fn check_limits(text: &str) -> Result<(), String> {
    // The parser compares each such directive with all before it, and copies its prefix into each tag.
    if text.contains("%TAG") {
        return Err("YAML's %TAG directives are not read".to_owned());
    }
    let (mut depth, mut values) = (0, 0);
    for_each_event(text, |event| {
        match event {
            libyaml::YAML_SEQUENCE_START_EVENT | libyaml::YAML_MAPPING_START_EVENT => {
                (depth, values) = (depth + 1, values + 1);
            }
            libyaml::YAML_SEQUENCE_END_EVENT | libyaml::YAML_MAPPING_END_EVENT => depth -= 1,
            libyaml::YAML_SCALAR_EVENT => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            Err(format!("its YAML is nested more than {MAX_DEPTH} deep, the limit"))
        } else if values > MAX_VALUES {
            Err(format!("its YAML has more than {MAX_VALUES} values, the limit"))
        } else {
            Ok(())
        }
    })
}

fn for_each_event(
    text: &str,
    mut visit: impl FnMut(libyaml::yaml_event_type_t) -> Result<(), String>,
) -> Result<(), String> {
    let (mut parser, mut event) = (MaybeUninit::uninit(), MaybeUninit::<libyaml::yaml_event_t>::uninit());
    let (parser, event, mut outcome) = (parser.as_mut_ptr(), event.as_mut_ptr(), Ok(()));
    // SAFETY: the parser is initialised before use and deleted once, and neither it nor `text` moves in
    // between. An event is read, and deleted once, only after a parse that filled it.
    unsafe {
        if libyaml::yaml_parser_initialize(parser).fail {
            return Err("the YAML parser cannot start".to_owned());
        }
        libyaml::yaml_parser_set_encoding(parser, libyaml::YAML_UTF8_ENCODING);
        libyaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        while outcome.is_ok() && libyaml::yaml_parser_parse(parser, event).ok {
            let kind = (*event).type_;
            libyaml::yaml_event_delete(event);
            if kind == libyaml::YAML_STREAM_END_EVENT {
                break;
            }
            outcome = visit(kind);
        }
        libyaml::yaml_parser_delete(parser);
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_counted_however_it_is_spelled() {
        for level in ["[", "{a: ", "- ", "? ", "[']', ", "[ # ]\n"] {
            assert_eq!(check_limits(&(level.repeat(MAX_DEPTH) + "x")), Ok(()), "{level}");
            let refusal = check_limits(&(level.repeat(100_000) + "x")).unwrap_err();
            assert!(refusal.contains("nested more than 100 deep"), "{level}");
        }
        assert_eq!(check_limits(&format!("title: '{}'", "[".repeat(1_000))), Ok(()));
    }

    #[test]
    fn values_are_counted_and_tag_directives_refused() {
        assert_eq!(check_limits(&"- 1\n".repeat(MAX_VALUES - 1)), Ok(()));
        assert!(check_limits(&"- 1\n".repeat(MAX_VALUES)).unwrap_err().contains("1000000 values"));
        assert!(check_limits("%TAG ! long\n---\na: !b c").unwrap_err().contains("%TAG"));
    }
}
