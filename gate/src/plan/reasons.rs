//! Why a plan as a whole asks. What is true of one row, such as that it is the 20th message, is said of the plan instead.

use sluicegate_protocol::{Phrase, PlanRow, Reason, ReasonKind, Wording, phrase};

/// Past this many, the warnings that only some rows have are left to those rows.
const MOST_WARNINGS: usize = 3;
const MOST_SOURCES: usize = 3;
/// The second of each pair goes without saying beside the first.
const IMPLIES: [(Wording, Wording); 5] = [
    (Wording::PlanManySends, Wording::PlanSends),
    (Wording::PlanUnnamed, Wording::PlanSends),
    (Wording::PlanManyPayments, Wording::Pays),
    (Wording::PlanLargeSums, Wording::Pays),
    (Wording::PlanManyDeletes, Wording::Deletes),
];

/// A sentence, with how many rows it is about.
struct Said {
    reason: Reason,
    rows: usize,
    last_row: u32,
    is_general: bool,
}

/// Gravest first, as for one call.
pub fn of(rows: &[PlanRow]) -> Vec<Reason> {
    let mut said: Vec<Said> = Vec::new();
    let mut sources = Vec::new();
    let mut read = None;
    for (row, reason) in rows.iter().flat_map(|row| row.reasons.iter().map(move |reason| (row, reason))) {
        for own in reason.phrases() {
            match own.wording() {
                Some(Wording::LaterRowAsks | Wording::DestinationNamed | Wording::OtherDestinations) => continue,
                // An unusual row starts unticked, and has its own warning.
                Some(Wording::LargeSum) if row.unusual.is_some() && !said.is_empty() => continue,
                // What has been read only grows from row to row.
                Some(Wording::ReadStrangers) => {
                    read = Some(own);
                    continue;
                }
                _ => {}
            }
            let general = own.wording().and_then(of_a_plan);
            if general == Some(Wording::PlanUnnamed) {
                let is_it = |text: &String| own.values["destination"] == *text || row.destinations.len() == 1;
                let origins = row.destinations.iter().filter(|it| is_it(&it.text)).flat_map(|it| &it.origin);
                origins.for_each(|origin| sources.extend((!sources.contains(&origin)).then_some(origin)));
            }
            let phrase = general.map_or(own, |general| general.with([]));
            let is_same = |it: &&mut Said| it.reason.text == phrase.text && it.reason.role == reason.role;
            if let Some(known) = said.iter_mut().find(is_same) {
                known.rows += usize::from(std::mem::replace(&mut known.last_row, row.row) != row.row);
            } else if general.is_some() || said.iter().filter(|it| !it.is_general).count() <= MOST_WARNINGS {
                let reason = Reason { role: reason.role.clone(), ..Reason::new(reason.kind, phrase, Vec::new()) };
                said.push(Said { reason, rows: 1, last_row: row.row, is_general: general.is_some() });
            }
        }
    }
    if said.iter().filter(|it| !it.is_general).count() > MOST_WARNINGS {
        let kind = said.extract_if(.., |it| !it.is_general).map(|it| it.reason.kind).min().unwrap_or_default();
        let reason = Reason::new(kind, phrase!(PlanOwnWarnings), Vec::new());
        said.insert(0, Said { reason, rows: 0, last_row: 0, is_general: true });
    }
    for (telling, implied) in IMPLIES {
        if said.iter().any(|it| it.reason.code == telling.to_string()) {
            said.retain(|it| it.reason.code != implied.to_string() || it.reason.role.is_some());
        }
    }
    // Only the plan's own rows may bring what later ones come after.
    let is_read_already = |read: &Phrase| rows[0].reasons.iter().any(|reason| reason.phrases().contains(read));
    let read = read.map(|read| match is_read_already(&read) {
        true => read,
        false => phrase!(PlanReadsStrangers, sources = read.values["sources"]),
    });
    let finished = said.into_iter().map(|it| finish(it, rows.len(), &sources));
    finished.chain(read.map(|read| Reason::new(ReasonKind::Taint, read, Vec::new()))).collect()
}

fn finish(Said { reason, rows, is_general, .. }: Said, all_rows: usize, sources: &[&Phrase]) -> Reason {
    let own = reason.phrases().remove(0);
    let (first, details) = if own.wording() == Some(Wording::PlanUnnamed) && !sources.is_empty() {
        let mut named: Vec<_> = sources.iter().take(MOST_SOURCES).copied().cloned().collect();
        named.extend((sources.len() > MOST_SOURCES).then(|| phrase!(EarlierSources, n = sources.len() - MOST_SOURCES)));
        (own, vec![phrase!(PlanSources, sources = named)])
    } else if !is_general && rows < all_rows {
        (phrase!(PlanSomeRows, n = rows, rows = all_rows, reason = own), Vec::new())
    } else {
        (own, Vec::new())
    };
    Reason { role: reason.role, ..Reason::new(reason.kind, first, details) }
}

/// The sentence that is true of any plan with such a row. Nothing for a warning about that row alone.
fn of_a_plan(wording: Wording) -> Option<Wording> {
    use Wording::*;
    Some(match wording {
        Pays | Deletes | RunsCommand | Changes | OnlyAppCanUndo | CannotBeUndone | EffectUndeclared => wording,
        SendsSomewhere | ReachesOutsiders | OneCallAllowed | WasDeferred => wording,
        Sends => PlanSends,
        NthSend | NthSendToday => PlanManySends,
        ManyRecipients | RecipientsSoFar => PlanManyRecipients,
        DeletesMany | NthDelete | DeletesSoFar => PlanManyDeletes,
        ChangesMany | ChangesSoFar => PlanManyChanges,
        NthPayment => PlanManyPayments,
        LargeSum => PlanLargeSums,
        NthRepeat => PlanRepeats,
        DestinationUnnamed | DestinationRead | SiteRead => PlanUnnamed,
        HoldsUnnamedLinks => PlanLinks,
        _ => return None,
    })
}
