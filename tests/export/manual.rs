//! The completions and the manual page, used by bash and man.

use libtest_mimic::Trial;

use crate::support::Sandbox;

pub fn tests() -> Vec<Trial> {
    trials![bash_completes_commands_and_values, every_shell_gets_completions, man_shows_every_command: ["man"]]
}

fn bash_completes_commands_and_values() {
    let sandbox = Sandbox::new();
    let complete = |words: &str| {
        let call =
            r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ckptrace ckptrace "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        let script = format!("set +eu; . <(ckptrace completions bash); COMP_WORDS=({words}); {call}");
        sandbox.shell(&format!("{script}; echo \"${{COMPREPLY[*]}}\"")).stdout
    };
    assert_eq!(complete("ckptrace re"), "report replay\n");
    assert_eq!(complete("ckptrace export --format p"), "piom perfetto parquet\n");
    assert_eq!(complete("ckptrace obs"), "\n");
}

fn every_shell_gets_completions() {
    let sandbox = Sandbox::new();
    for shell in ["zsh", "Fish", "elvish", "powershell"] {
        assert!(sandbox.ckptrace(&["completions", shell]).stdout.contains("mtbf"), "{shell}");
    }
    sandbox.try_ckptrace(&["completions", "csh"]).failed_with("possible values");
}

fn man_shows_every_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.shell("ckptrace man | man --warnings -l -");
    assert_eq!(page.stderr, "");
    let help = sandbox.ckptrace(&["--help"]).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let sections = listed.filter(|name| *name != "help").map(|name| format!("\nCKPTRACE {}", name.to_uppercase()));
    let expected: Vec<_> = sections.chain(["--mtbf".into(), "CKPTRACE_MAX_SIZE".into()]).collect();
    assert!(expected.len() > 12 && expected.iter().all(|part| page.stdout.contains(part)), "{}", page.stdout);
}
