//! `trainer manual` and `trainer completions`, both generated from the argument definitions.

use std::io;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::Cli;

type RenderSection = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

const HEADER_SECTIONS: &[RenderSection] = &[Man::render_title, Man::render_name_section];
const BODY_SECTIONS: &[RenderSection] = &[
    Man::render_synopsis_section,
    Man::render_description_section,
    Man::render_extra_section,
    Man::render_options_section,
];

pub fn generate_completions(shell: Shell) -> Vec<u8> {
    // clap_complete panics on a write error such as a closed pipe, so it writes to memory.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Cli::command(), "trainer", &mut script);
    script
}

/// Renders one page with a section for each subcommand. By default, clap_mangen renders a page for each.
pub fn render_man_page() -> String {
    let mut root_command = Cli::command().disable_help_subcommand(true);
    root_command.build();
    let mut page = render_sections(&root_command, HEADER_SECTIONS) + &render_sections(&root_command, BODY_SECTIONS);
    for subcommand in root_command.get_subcommands() {
        let subsections = render_sections(subcommand, BODY_SECTIONS).replace("\n.SH ", "\n.SS ");
        page += &format!(".SH \"TRAINER {}\"\n{subsections}", subcommand.get_name().to_uppercase());
    }
    page
}

fn render_sections(command: &Command, sections: &[RenderSection]) -> String {
    let man = Man::new(command.clone());
    let mut roff = vec![];
    for render_section in sections {
        render_section(&man, &mut roff).expect("writing to memory does not fail");
    }
    // The extra section holds the examples, which have their own heading.
    String::from_utf8_lossy(&roff).replace("\n.SH EXTRA\n", "\n.PP\n")
}
