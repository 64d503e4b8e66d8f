/** What a condition's type, a reason or a phase means in plain English, whichever operator wrote it. */
export type Meaning = 'failure' | 'caution' | 'pause' | 'busy' | 'good' | 'lacking' | 'none';

// `*` stands for any ending, and `_` for a space.
const vocabulary = {
  failure: `fail* err errs error* degraded invalid unhealthy stalled stuck denied reject* abort* crash* backoff back_off
    timeout timed_out exceeded exhausted broken fatal fault* critical red lost expired revoked forbidden unauthori*
    refused unreachable unsupported incompatible misconfigur* malformed conflict* corrupt* unable cannot could_not
    unschedulable insufficient unsuccessful unrecoverable exception bad offline disconnected not_found does_not_exist
    not_allowed not_permitted not_supported not_valid not_accepted cancelled canceled killed dead problem*
    limit_reached violat* non_compliant terminal blocked mismatch* evicted oom`,
  caution: 'warn* yellow partial* fallback impaired unstable',
  pause: 'pause paused suspend suspended hibernated hibernating hibernation stopped halted sleeping on_hold',
  busy: `pending progress* inprogress wait* await* queued new init initial initiali*ing initiali*ation submitted requested
    started startup reconciling creating updating upgrading deleting terminating provisioning deploying installing
    scaling starting stopping restarting rolling issuing pausing processing migrating not_yet not_started`,
  good: `ready available healthy synced in_sync synchroni*ed succeeded success* established accepted programmed reconciled
    complete completed deployed up_to_date uptodate admitted resolved resolved_refs running active bound ok green online
    valid validated verified installed provisioned applied done finished stable steady connected serving issued created
    updated enabled enforced configured operational passed passing normal live published registered attached exists
    latest current idle in_service in_use alive reachable compliant released promoted loaded`,
  lacking: `not no non never unready unavailable unsynced unbound unresolved inactive incomplete missing out_of down`,
  // Words that end in -ing but name no activity in progress.
  noun: `running serving passing missing working listening streaming binding routing monitoring logging networking mapping
    replicating watching following leading receiving forwarding accepting enforcing polling`,
};

type Patterns = Record<keyof typeof vocabulary, RegExp>;

function compile(words: string): RegExp {
  const choices = words.trim().replace(/\s+/g, '|').replaceAll('*', '\\w*').replaceAll('_', ' ');
  return new RegExp(`\\b(?:${choices})\\b`);
}

/** `HTTPRouteNotReady` and `http_route-not ready` both become `http route not ready`. */
const wordsOf = (text: string): string =>
  text
    .slice(0, 300)
    .replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, '$1$2 ')
    .replace(/[^a-z\d]+/gi, ' ')
    .trim()
    .toLowerCase();

const negatedError =
  /\b(no|not|non|without|zero|0) (\w+ )?(err|fail|conflict|degrad|warn|paus|suspend|fallback|problem)\w*|\brecovered from .*/g;

/** An optional feature that is switched off lacks nothing. */
const unused = /\bnot (required|needed|applicable|enabled|requested|used|in use)\b/g;

/** Such as `2/3 ready` or `2 of 3 members are running`. */
function fallsShort(text: string): boolean {
  const [, have, want] = /\b(\d{1,9}) ?(?:\/|of|out of) ?(\d{1,9})\b/.exec(text.slice(0, 300)) ?? [];
  return Number(have) < Number(want);
}

/** In a sentence, one good word proves nothing if any other tells of work, a condition or a reservation. */
function classifySentence(words: string, has: Patterns): Meaning | undefined {
  if (/\b(but|except|however|only|needs?|requires?|required|must|should)\b/.test(words)) return 'lacking';
  if (/\b(being|will|until|before|once)\b/.test(words)) return 'busy';
  const hasEnded = /\b(completed?|succeeded|successful(ly)?|finished|done)$/.test(words);
  const isWorking = has.busy.test(words) || words.split(' ').some((word) => isActivity(word, has));
  return isWorking && !hasEnded ? 'busy' : undefined;
}

const isActivity = (word: string, has: Patterns): boolean => /\w{3}ing$/.test(word) && !has.noun.test(word);

function classify(text: string, has: Patterns): Meaning {
  const words = wordsOf(text).replace(negatedError, 'ok').replace(unused, 'unused');
  if (has.failure.test(words)) return 'failure';
  if (has.pause.test(words)) return 'pause';
  if (has.caution.test(words)) return 'caution';
  if (has.lacking.test(words)) return has.busy.test(words) ? 'busy' : 'lacking';
  if (fallsShort(text)) return 'lacking';
  const ofSentence = /\S \S+ \S/.test(text.slice(0, 300)) && classifySentence(words, has);
  return ofSentence || classifyName(words, has);
}

function classifyName(words: string, has: Patterns): Meaning {
  const first = words.split(' ', 1)[0] as string;
  const last = words.slice(words.lastIndexOf(' ') + 1);
  // The last word carries the sense, as in `ProvisioningSucceeded`, unless a preposition governs it: `WaitingForReady`.
  if (has.good.test(last) && !/\b(for|until|to(?! date)|awaiting)\b/.test(words)) return 'good';
  if (has.busy.test(words) || isActivity(first, has) || isActivity(last, has)) return 'busy';
  return has.good.test(words) ? 'good' : 'none';
}

// Both are filled on first use, so that importing this costs a webhook nothing.
let patterns: Patterns | undefined;
const known = new Map<string, Meaning>();
const maxKnown = 5000;

export function meaningOf(text = ''): Meaning {
  let meaning = known.get(text);
  if (!meaning) {
    patterns ??= Object.fromEntries(
      Object.entries(vocabulary).map(([key, words]) => [key, compile(words)]),
    ) as Patterns;
    meaning = classify(text, patterns);
    if (known.size === maxKnown) known.clear();
    known.set(text, meaning);
  }
  return meaning;
}

/** For free-text messages, in which the wider vocabulary would match too much. */
export const mentionsError = (message = ''): boolean =>
  /\b(errors?|failed|failure|invalid|cannot|unable to|could not|denied|forbidden)\b/i.test(
    message.slice(0, 300).replace(negatedError, ''),
  );
