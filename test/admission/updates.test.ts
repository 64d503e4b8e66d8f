import * as fc from 'fast-check';
import { deny, mutate, validate } from 'podless';
import { Pod, ReplicaSet } from 'podless/kinds';
import { admit } from 'podless/testing';
import { describe, expect, test } from 'vitest';
import { deployment, pod } from '../support/objects.ts';

const old = pod('old', 'shop', { securityContext: { privileged: true } }, { labels: { app: 'web', bad1: 'x' } });
const labelled = (labels) => ({ ...old, metadata: { ...old.metadata, labels: { ...old.metadata.labels, ...labels } } });
const isPrivileged = ({ spec }) => spec.containers.some((c) => c.securityContext?.privileged);
const when = (holds, options = {}) => validate(Pod, options, (context) => (holds(context) ? deny('no') : undefined));

describe('labelling a Pod that breaks a rule', () => {
  test.each([
    ['its spec', when(({ object }) => isPrivileged(object))],
    [
      'its spec, unless it has another label',
      when(({ object }) => !object.metadata.labels.trusted && isPrivileged(object)),
    ],
    ['its first container', when(({ object }) => object.spec.containers[0].securityContext?.privileged)],
    [
      'a field that its spec lacks, in a list',
      validate(Pod, ({ object }) => [!object.spec.nodeSelector && deny('no')]),
    ],
    ['what an empty spec cannot answer', when(({ object }) => object.spec.containers[0].securityContext.privileged)],
    [
      'its spec, after an await',
      validate(Pod, async ({ object }) => ((await isPrivileged(object)) ? deny('no') : undefined)),
    ],
  ])('about %s only warns', async (_, hook) => {
    const result = await admit(hook, labelled({ bad2: 'x' }), { oldObject: old });
    expect(result).toMatchObject({ allowed: true, warnings: [expect.stringContaining('does not change')] });
  });

  const badLabels = ({ metadata }) => Object.keys(metadata.labels).some((key) => key.startsWith('bad'));

  test.each([
    ['labels, with the same message as before', when(({ object }) => object.spec && badLabels(object))],
    ['the new label', when(({ object }) => object.spec && 'bad2' in object.metadata.labels)],
    [
      'the new label, by Object.hasOwn',
      when(({ object }) => object.spec && Object.hasOwn(object.metadata.labels, 'bad2')),
    ],
    ['the whole object', when(({ object }) => JSON.stringify(object).includes('bad'))],
    ['a copy of the object', when(({ object }) => structuredClone(object).spec)],
    [
      'the new label in the raw request',
      when(({ request }) => request.object.spec && request.object.metadata.labels.bad2),
    ],
    ['a label that could be added', when(({ object }) => !object.metadata.labels.team)],
    [
      'its spec and then, if that passes, the label',
      when(({ object }) => isPrivileged(object) || object.metadata.labels.bad2),
    ],
    ['its spec and then, if that passes, updates', when(({ object, oldObject }) => isPrivileged(object) || oldObject)],
    ['the user', when(({ object, userInfo }) => isPrivileged(object) && userInfo.username !== 'root')],
    ["the user's extra", when(({ object, userInfo }) => isPrivileged(object) && !userInfo.extra)],
    [
      'the user, in a condition',
      when(({ object }) => isPrivileged(object), { matchConditions: ['request.userInfo.username != "root"'] }),
    ],
    ['updates', when(({ object, operation }) => isPrivileged(object) && operation === 'UPDATE')],
    ['updates, by its options', when(({ object }) => isPrivileged(object), { operations: ['UPDATE'] })],
    ['the specs of Pods with the new label', when(({ object }) => isPrivileged(object), { labels: { bad2: 'x' } })],
    [
      'a field that its spec lacks, and then the label',
      when(({ object }) => !object.spec.nodeSelector || object.metadata.labels.bad2),
    ],
    [
      'its first container, and then the label',
      when(({ object }) => object.spec.containers[0].securityContext?.privileged || object.metadata.labels.bad2),
    ],
    [
      'its spec, and then the label of Pods with such a spec',
      when(({ object }) => object.spec.containers.length > 0 && (isPrivileged(object) || object.metadata.labels.bad2)),
    ],
    [
      'a value that cannot be guessed, between an exemption and the label',
      when(({ object: o }) => !o.spec.hostNetwork && (o.spec.priorityClassName !== 'x7' || o.metadata.labels.bad2)),
    ],
    [
      'a field that is destructured with an exemption, and then the label',
      when(({ object: { metadata, spec } }) => {
        const { priorityClassName, hostNetwork } = spec;
        return !hostNetwork && (!priorityClassName || metadata.labels.bad2);
      }),
    ],
    ['nothing', when(() => true)],
  ])('about %s is denied', async (_, hook) => {
    expect((await admit(hook, labelled({ bad2: 'x' }), { oldObject: old })).denials).toEqual(['no']);
  });
});

describe('a hook that returns at the first of its rules about required fields', () => {
  const rules = {
    'must run as non-root': ({ securityContext }) => !securityContext?.runAsNonRoot,
    'must say that it runs as non-root': (spec) => spec.securityContext.runAsNonRoot !== true,
    'needs a high user id': (spec) => !(spec.securityContext?.runAsUser >= 1000),
    'needs a seccomp profile': (spec) => spec.securityContext?.seccompProfile?.type !== 'RuntimeDefault',
    'needs limits': (spec) => spec.containers.some((c) => !c.resources?.limits?.memory),
    'needs a probe': (spec) => !spec.containers[0].readinessProbe,
    'must not mount a token': (spec) => spec.automountServiceAccountToken !== false,
    'needs its own service account': (spec) => (spec.serviceAccountName ?? 'default') === 'default',
    'needs a pool': (spec) => !spec.nodeSelector?.pool,
    'needs to be spread': (spec) => !spec.topologySpreadConstraints?.length,
    'must use the runtime gvisor.': (spec) => spec.runtimeClassName !== 'gvisor',
    'needs a priority': ({ priorityClassName, hostname }) => !priorityClassName && hostname !== 'x7',
    'is privileged': (spec) => isPrivileged({ spec }),
  };
  const hookOf = (names) =>
    validate(Pod, ({ object, userInfo }) => {
      for (const name of names) if (rules[name](object.spec)) return deny(name);
      if (object.metadata.labels.bad2) return deny('bad label');
      if (userInfo.username === 'intruder') return deny('bad user');
    });

  async function expectOnlyLaterRules(names) {
    const update = (labels, username) =>
      admit(hookOf(names), labelled(labels), { oldObject: old, userInfo: { username } });
    expect(await update({ x: 'y' }, 'dev')).toMatchObject({
      allowed: true,
      warnings: [`${names[0]} (allowed, as this update does not change the Pod's spec)`],
    });
    expect((await update({ bad2: 'x' }, 'dev')).allowed).toBe(false);
    expect((await update({ x: 'y' }, 'intruder')).allowed).toBe(false);
  }

  test.each(Object.keys(rules))('"%s" only warns, and later rules about labels and users deny', (name) =>
    expectOnlyLaterRules([name]),
  );

  test('does the same for several such rules, in any order', () =>
    fc.assert(
      fc.asyncProperty(fc.shuffledSubarray(Object.keys(rules), { minLength: 2, maxLength: 4 }), expectOnlyLaterRules),
      {
        seed: 1,
        numRuns: 40,
      },
    ));

  test('keeps its denial if the further runs hang, even with failurePolicy Ignore', async () => {
    const hook = validate(Pod, { failurePolicy: 'Ignore', timeoutSeconds: 2 }, ({ dryRun }) =>
      dryRun ? new Promise(() => {}) : deny('no'),
    );
    expect((await admit(hook, labelled({ x: 'y' }), { oldObject: old })).denials).toEqual(['no']);
  });
});

test("on a Pod update, a mutator's edits of the spec hold exactly where the request changed it", async () => {
  const hook = mutate(Pod, ({ object: { spec } }) => {
    for (const container of spec.containers) Object.assign(container, { image: 'mutated', workingDir: '/' });
    spec.containers.push({ name: 'sidecar', image: 'proxy' });
    spec.schedulingGates = [{ name: 'quota' }];
  });
  await fc.assert(
    fc.asyncProperty(fc.array(fc.boolean(), { minLength: 1, maxLength: 4 }), fc.boolean(), async (changes, ungates) => {
      const podWith = (imageOf, gated) => ({
        ...pod('p'),
        spec: {
          containers: changes.map((changed, index) => ({ name: `c${index}`, image: imageOf(changed) })),
          ...(gated && { schedulingGates: [{ name: 'quota' }] }),
        },
      });
      const oldObject = podWith(() => 'app:1', true);
      const { spec } = (
        await admit(
          hook,
          podWith((changed) => (changed ? 'app:2' : 'app:1'), !ungates),
          { oldObject },
        )
      ).object;
      expect(spec.containers.map(({ image, workingDir }) => [image, workingDir])).toEqual(
        changes.map((changed) => [changed ? 'mutated' : 'app:1', undefined]),
      );
      expect(spec.schedulingGates === undefined).toBe(ungates);
    }),
    { seed: 1, numRuns: 20 },
  );
});

test('a mutator may remove what a Pod update adds', async () => {
  const gated = (...names) => ({ ...old, spec: { ...old.spec, schedulingGates: names.map((name) => ({ name })) } });
  const hook = mutate(Pod, ({ object }) => {
    object.spec.schedulingGates = [];
  });
  expect((await admit(hook, gated('a', 'b'), { oldObject: gated('a') })).object.spec.schedulingGates).toEqual([
    { name: 'a' },
  ]);
});

test("checking a template leaves a mutator's own constants alone", async () => {
  const sidecar = { name: 'proxy', image: 'proxy:1' };
  const inject = mutate(
    Pod,
    { reinvocationPolicy: 'Never' },
    ({ object }) => void object.spec.containers.push(sidecar),
  );
  const defaulted = when(({ object }) => !object.spec.containers[1].imagePullPolicy);
  expect((await admit({ inject, defaulted }, deployment('web'))).allowed).toBe(true);
  expect(sidecar).toEqual({ name: 'proxy', image: 'proxy:1' });
});

describe("a controller's update", () => {
  const controller = 'system:serviceaccount:kube-system:deployment-controller';
  const revision = { annotations: { 'deployment.kubernetes.io/revision': '2' } };
  const replicaSet = (metadata) => ({
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    metadata: { name: 'web', ...metadata },
  });

  test.each([
    [controller, revision, true],
    ['system:kube-controller-manager', { finalizers: ['kubernetes.io/pvc-protection'] }, true],
    [controller, { annotations: { 'copied.example.com/from': 'user' } }, false],
    [controller, { ...revision, labels: { a: 'b' } }, false],
    ['system:serviceaccount:shop:deployment-controller', revision, false],
    ['system:serviceaccount:kube-system:add-on-controller', revision, false],
  ])('by %s of %j is skipped: %s', async (username, metadata, skipped) => {
    const options = { oldObject: replicaSet(), userInfo: { username } };
    expect(
      (
        await admit(
          validate(ReplicaSet, () => deny('no')),
          replicaSet(metadata),
          options,
        )
      ).allowed,
    ).toBe(skipped);
  });
});

describe('the removal of a finalizer', () => {
  const held = pod('a', 'default', {}, { finalizers: ['example.com/hold'] });
  const holds = (object) => object.metadata.finalizers?.includes('example.com/hold');
  const remove = (run) => admit(validate(Pod, run), pod('a'), { oldObject: held });

  test('is denied by a rule about it, and by none of the same hook’s other rules', async () => {
    const { denials } = await remove(({ object, oldObject }) => [
      deny('needs a team'),
      holds(oldObject) && !holds(object) && deny('keep it'),
    ]);
    expect(denials).toEqual(['keep it']);
  });

  test.each([
    ['requires the finalizer', ({ object }) => (holds(object) ? undefined : deny('no'))],
    ['allows only one user', ({ userInfo }) => (userInfo.username === 'admin' ? undefined : deny('no'))],
    ['throws', () => JSON.parse('')],
  ])('is not blocked by a hook that %s', async (_, run) => {
    expect((await remove(run)).allowed).toBe(true);
  });
});
