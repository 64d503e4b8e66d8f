/** Almost none of a Pod's spec can change, so a rule that is newer than a Pod must not block every update of it. */
import { cloneJson, isRecord, type JsonRecord, jsonEqual } from '../core/json.ts';
import { silentLog } from '../core/log.ts';
import { timeLimited } from '../core/time-limit.ts';
import {
  type AdmissionContext,
  type AdmissionHook,
  type AdmissionRequest,
  type Finding,
  warn,
} from '../hooks/admission.ts';
import { hookContext, invocationOf } from '../hooks/context.ts';
import { conditionsOf } from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isAmong, returnedFindings } from './findings.ts';
import { hasLabels, isPodUpdate, matchedVia } from './matching.ts';
import { type Attempt, type Read, recordingReads, verdictPastSpec } from './spec-search.ts';

/** `now`, except that `onRead` is called when code learns anything from it in which it differs from `before`. */
function watchChanges<T>(now: T, before: unknown, onRead: () => void): T {
  if (jsonEqual(now, before)) return now;
  if (!isRecord(now) || !isRecord(before)) {
    onRead();
    return now;
  }
  const checkKeys = (keys: (string | symbol)[]): void => {
    if (keys.some((key) => Object.hasOwn(now, key) !== Object.hasOwn(before, key))) onRead();
  };
  return new Proxy(now, {
    get: (_, key) => watchChanges(Reflect.get(now, key), Reflect.get(before, key), onRead),
    has(_, key) {
      checkKeys([key]);
      return key in now;
    },
    getOwnPropertyDescriptor(_, key) {
      if (!jsonEqual(Reflect.get(now, key), Reflect.get(before, key))) onRead();
      return Reflect.getOwnPropertyDescriptor(now, key);
    },
    ownKeys() {
      checkKeys([...Object.keys(now), ...Object.keys(before)]);
      return Reflect.ownKeys(now);
    },
  });
}

const isDenial = ({ verdict }: Finding): boolean => verdict === 'deny';

/** Runs the hook again, and returns its denials. */
type Rerun = (request: AdmissionRequest) => Promise<Finding[]>;

/** Further runs are dry runs that log nothing. They get half of the time that is left, so that the denials arrive. */
export function rerunOf(hook: AdmissionHook, first: AdmissionContext): Rerun {
  const invocation = invocationOf(first);
  const deadline = invocation.deadline.within(invocation.deadline.remainingMs / 2);
  const environment = { ...invocation.environment, log: silentLog };
  return async (given) => {
    const request = { ...given, dryRun: true };
    const { operation, userInfo, namespace = '' } = request;
    const objects = { object: request.object as AnyObject, oldObject: request.oldObject ?? undefined };
    const context = hookContext(
      { hook, environment, deadline, dryRun: true },
      { ...objects, operation, userInfo, namespace, dryRun: true, request },
    );
    return returnedFindings(await timeLimited(() => hook.run(context), deadline)).filter(isDenial);
  };
}

/**
 * The denials that are due to the Pod's spec alone: those that the hook gives when it reviews the Pod as a creation,
 * provided that it reads the spec, and reads neither the user nor anything that the update changes. Comparing with the
 * old Pod's denials would not do, because under one message a second bad label could join the first.
 */
async function denialsOfSpec(rerun: Rerun, update: AdmissionRequest): Promise<Finding[]> {
  let [readsSpec, readsChange] = [false, false];
  const onRead = (): void => {
    readsChange = true;
  };
  const { spec, ...rest } = cloneJson(update.object as AnyObject);
  const pod = {
    ...rest,
    get spec(): unknown {
      readsSpec = true;
      return spec;
    },
  };
  const object = watchChanges(pod, update.oldObject, onRead);
  // That compared the two Pods, which does not count as a read by the hook.
  readsSpec = false;
  // The Pod may have been created by anyone, so every field of the user counts as changed.
  const userInfo = watchChanges(
    cloneJson(update.userInfo),
    { username: null, uid: null, groups: null, extra: null },
    onRead,
  );
  const creation = {
    ...update,
    operation: 'CREATE',
    subResource: undefined,
    object,
    oldObject: null,
    userInfo,
  } as const;
  const denials = await rerun(creation);
  return readsSpec && !readsChange ? denials : [];
}

/** Reviews the update as if the Pod had another spec. */
async function attemptWith(rerun: Rerun, update: AdmissionRequest, spec: JsonRecord): Promise<Attempt> {
  const podWith = (pod: AnyObject | null | undefined, own: JsonRecord): AnyObject => ({
    ...cloneJson(pod as AnyObject),
    spec: own,
  });
  const updateWith = (own: JsonRecord): AdmissionRequest => ({
    ...update,
    object: podWith(update.object, own),
    oldObject: podWith(update.oldObject, own),
  });
  const reads: Read[] = [];
  const denials = await rerun(updateWith(recordingReads(cloneJson(spec), reads)));
  if (denials.length === 0) return { verdict: 'allowed', message: '', reads };
  const ofSpec = await denialsOfSpec(rerun, updateWith(spec));
  const verdict = denials.every((denial) => isAmong(ofSpec, denial)) ? 'spec-denied' : 'denied';
  return { verdict, message: denials.map(({ message }) => message).join(' '), reads };
}

/**
 * A hook that returns at its first denial never gets to its rules about labels or users. So it must allow the same
 * update of a Pod whose spec it accepts. The Pod's own spec, repaired, is tried first, as such a rule may apply to some
 * specs only. Then comes an empty spec, which passes most rules. A hook that lists all its findings needs no repairs.
 */
async function deniesOnlySpec(rerun: Rerun, update: AdmissionRequest, listsFindings: boolean): Promise<boolean> {
  const attempt = (spec: JsonRecord): Promise<Attempt | undefined> =>
    attemptWith(rerun, update, spec).catch(() => undefined);
  // No real Pod is without containers, so a hook may well throw at that.
  const [empty, minimal] = [{ containers: [] }, { containers: [{ name: 'main', image: 'image', resources: {} }] }];
  if (listsFindings) {
    const { verdict = 'denied' } = (await attempt(empty)) ?? (await attempt(minimal)) ?? {};
    return verdict !== 'denied';
  }
  return (await verdictPastSpec([update.object?.spec, empty, minimal], attempt)) === 'allowed';
}

/** Whether the hook may be running only because of who is asking, or of what the update changes. */
function isSelectedByUpdate(hook: AdmissionHook, { object, oldObject }: AdmissionRequest): boolean {
  const conditions = conditionsOf(hook).map(({ expression }) => expression);
  const sensitive = /\b(request|authorizer|oldObject|metadata|status)\b/;
  return hasLabels(hook, [object]) !== hasLabels(hook, [oldObject]) || conditions.some((text) => sensitive.test(text));
}

/** The validator, made to only warn about a Pod's spec if this request is an update that leaves the spec as it is. */
export function toleratingOldSpec(hook: AdmissionHook, request: AdmissionRequest): AdmissionHook {
  if (!isPodUpdate(request) || !jsonEqual(request.object?.spec, request.oldObject?.spec)) return hook;
  const reviewsCreation = matchedVia(hook, { ...request, operation: 'CREATE', subResource: undefined });
  if (!reviewsCreation || isSelectedByUpdate(hook, request)) return hook;
  return {
    ...hook,
    async run(context) {
      const returned = await hook.run(context);
      const findings = returnedFindings(returned);
      if (!findings.some(isDenial)) return findings;
      const rerun = rerunOf(hook, context);
      // If a further run fails, the denials stand.
      const tolerated = await denialsOfSpec(rerun, request).catch((): Finding[] => []);
      if (tolerated.length === 0 || !(await deniesOnlySpec(rerun, request, Array.isArray(returned)))) return findings;
      return findings.map((finding) =>
        isDenial(finding) && isAmong(tolerated, finding)
          ? warn(`${finding.message} (allowed, as this update does not change the Pod's spec)`, finding)
          : finding,
      );
    },
  };
}
