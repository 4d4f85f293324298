//! The training results of each network, and its tuning trials.

use gapweave_core::{NetworkSummary, Trial};

use super::text::{format_count, format_number, format_table};

const MAX_LISTED_TRIAL_COUNT: usize = 5;

struct NumberedTrial<'a> {
    /// One-based, in the order in which the trials ran.
    number: usize,
    trial: &'a Trial,
}

pub fn format_networks(networks: &[NetworkSummary]) -> String {
    networks.iter().map(|network| format_trials(&network.trials) + &format_network(network)).collect()
}

fn format_network(network: &NetworkSummary) -> String {
    let NetworkSummary { parameter_count, best_epoch, loss, .. } = *network;
    let name = match network.name.as_str() {
        "bidirectional GRU" => network.name.clone(),
        "linear-Gaussian" => "linear-Gaussian model".into(),
        name => format!("{name} network"),
    };
    let final_loss = if loss == f64::MAX { "diverged".into() } else { format!("loss {loss:.3}") };
    let epochs = format_count(network.epoch_count, "epoch");
    let validation =
        network.validation_loss.map_or_default(|loss| format!("; best epoch {best_epoch}, validation loss {loss:.3}"));
    format!("The {name} has {parameter_count} parameters: {final_loss} after {epochs}{validation}.\n")
}

/// Lists the trials with the lowest losses, and the flags that reproduce the best one.
fn format_trials(trials: &[Trial]) -> String {
    let mut ranking: Vec<_> = (1..).zip(trials).map(|(number, trial)| NumberedTrial { number, trial }).collect();
    ranking.sort_by(|left, right| left.trial.get_final_loss().total_cmp(&right.trial.get_final_loss()));
    let Some(best) = ranking.first() else { return String::new() };
    let headings = ["trial", "hidden size", "dropout", "learning rate", "weight decay", "epochs", "validation loss"];
    let table = format_table(headings, ranking.iter().take(MAX_LISTED_TRIAL_COUNT).map(format_trial_row));
    format!("{table}Best of {}: {}\n", format_count(trials.len(), "trial"), format_trial_flags(best.trial))
}

fn format_trial_row(NumberedTrial { number, trial }: &NumberedTrial) -> [String; 7] {
    [
        number.to_string(),
        trial.hidden.to_string(),
        format_number(trial.dropout.into()),
        format_number(trial.learning_rate.into()),
        format_number(trial.weight_decay.into()),
        trial.epoch_count.to_string(),
        format_number(trial.get_final_loss()),
    ]
}

fn format_trial_flags(&Trial { hidden: hidden_size, dropout, learning_rate, weight_decay, .. }: &Trial) -> String {
    let layer_flags =
        if hidden_size == 0 { String::new() } else { format!("--hidden {hidden_size} --dropout {dropout} ") };
    format!("{layer_flags}--learning-rate {learning_rate} --weight-decay {weight_decay}")
}
