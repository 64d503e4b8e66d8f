import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { healthOf, isHealthy } from '../../lib/health/index.ts';
import { statuses } from '../../lib/health/status.ts';
import { condition } from '../status/objects.ts';
import { dataFolder } from '../support/project.ts';
import { heldOutPart, labelledCases, partOf, score } from './agreement.ts';

const thing = (status, { kind = 'Thing', spec = {}, ...metadata } = {}) => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name: 'a', generation: 2, ...metadata },
  spec,
  status,
});
const having = (...conditions) => ({ conditions });
const ready = condition('Ready', 'True');

test.each([
  ['no status', thing(undefined), 'Pending'],
  ['a status that says nothing of health', thing({ url: 'https://a.example' }), 'Pending'],
  ['Ready', thing(having(ready)), 'Normal'],
  ['Ready for an older spec', thing({ observedGeneration: 1, ...having(ready) }), 'In Progress'],
  ['Ready for an older spec, by its own generation', thing(having({ ...ready, observedGeneration: 1 })), 'In Progress'],
  ['not Ready, and working on it', thing(having(condition('Ready', 'False', 'Provisioning'))), 'In Progress'],
  ['not Ready, for a cause', thing(having(condition('Ready', 'False', 'SecretMissing'))), 'Problem'],
  ['Stalled', thing(having(condition('Stalled', 'True'))), 'Failed'],
  ['Installed, which is not Stalled', thing(having(condition('Installed', 'True'))), 'Normal'],
  ['Ready but Degraded', thing(having(ready, condition('Degraded', 'True'))), 'Warning'],
  ['Ready and not Degraded', thing(having(ready, condition('Degraded', 'False', 'NoErrors'))), 'Normal'],
  ['Ready but not Synced', thing(having(ready, condition('Synced', 'False', 'ReconcileError'))), 'Warning'],
  ['Ready and Reconciling', thing(having(ready, condition('Reconciling', 'True'))), 'In Progress'],
  [
    'a rollout that is over',
    thing(having(condition('Available', 'True'), condition('Progressing', 'True', 'NewReplicaSetAvailable'))),
    'Normal',
  ],
  [
    'a log of conditions',
    thing(
      having(
        { ...ready, lastTransitionTime: '2027-01-02' },
        condition('Ready', 'False', 'Failed', { lastTransitionTime: '2027-01-01' }),
      ),
    ),
    'Normal',
  ],
  [
    'a parent that refuses it',
    thing({ parents: [having(condition('Accepted', 'True')), having(condition('Accepted', 'False', 'NotAllowed'))] }),
    'Problem',
  ],
  ['a good phase', thing({ phase: 'Running' }), 'Normal'],
  ['a piece of work that is running', thing({ phase: 'Running' }, { kind: 'TrainingJob' }), 'In Progress'],
  ['a piece of work that is done', thing({ phase: 'Completed' }, { kind: 'TrainingJob' }), 'Completed'],
  ['a failed phase', thing({ state: 'CREATE_FAILED' }), 'Problem'],
  ['a negated phase', thing({ phase: 'NotReady' }), 'In Progress'],
  ['a phase in unknown words', thing({ phase: 'Larval' }), 'In Progress'],
  ['an unknown phase', thing({ phase: 'Unknown' }), 'Unknown'],
  [
    'a wish and a memory of failure',
    thing({ phase: 'Active', desiredState: 'Stopped', lastError: 'timeout' }),
    'Normal',
  ],
  ['an error field', thing({ phase: 'Active', errorMessage: 'no route to host' }), 'Problem'],
  ['a true flag', thing({ ready: true }), 'Normal'],
  ['a false flag beside a good phase', thing({ phase: 'Running', ready: false }), 'In Progress'],
  ['too few replicas', thing({ readyReplicas: 1, ...having(ready) }, { spec: { replicas: 2 } }), 'In Progress'],
  ['too few of anything else', thing({ phase: 'Running', readyBrokers: 1, desiredBrokers: 3 }), 'In Progress'],
  ['spec.suspend', thing(having(ready), { spec: { suspend: true } }), 'Suspended'],
  ['a pause annotation', thing(having(ready), { annotations: { 'example.com/reconcile': 'disabled' } }), 'Suspended'],
  [
    'a pause annotation that is off',
    thing(having(ready), { annotations: { 'example.com/paused': 'false' } }),
    'Normal',
  ],
  ['a failed member', thing({ ...having(ready), members: [{ phase: 'Running' }, { phase: 'Failed' }] }), 'Warning'],
  ['a pending part', thing({ phase: 'Running', storage: { phase: 'Pending' } }), 'In Progress'],
  ['a pending aspect', thing({ ...having(ready), backupState: 'Pending' }), 'In Progress'],
  ['an unhealthy member', thing({ phase: 'Running', nodes: [{ healthy: true }, { healthy: false }] }), 'In Progress'],
  ['a part that is not Ready', thing({ ...having(ready), db: having(condition('Ready', 'False')) }), 'In Progress'],
  ['an error in a part', thing({ ...having(ready), targets: [{ error: 'no route to host' }] }), 'Warning'],
  ['a false StorageReady', thing(having(ready, condition('StorageReady', 'False'))), 'In Progress'],
  ['an optional part that is off', thing(having(ready, condition('TLSReady', 'False', 'NotRequired'))), 'Normal'],
  ['a disabled part', thing({ ...having(ready), metrics: { state: 'Disabled' } }), 'Normal'],
  ['a replica at work', thing({ ...having(ready), members: [{ state: 'Replicating' }] }), 'Normal'],
  ['no update available', thing(having(ready, condition('UpdateAvailable', 'False'))), 'Normal'],
  ['a failed run in its history', thing({ ...having(ready), recentRuns: [{ phase: 'Failed' }] }), 'Normal'],
  ['a count of failures', thing({ ...having(ready), summary: { passed: 9, failed: 1 } }), 'Warning'],
  ['a list of failures', thing({ phase: 'Active', failedTargets: ['a'] }), 'Problem'],
  ['no failures, and a limit on them', thing({ phase: 'Active', failed: 0, maxFailed: 3, failedNodes: [] }), 'Normal'],
  ['unavailable replicas', thing({ ...having(ready), unavailableReplicas: 1 }), 'In Progress'],
  [
    'a retry that succeeded',
    thing({ phase: 'Succeeded', failed: 2, steps: [{ phase: 'Failed' }] }, { kind: 'Workflow' }),
    'Normal',
  ],
  ['a success after failed attempts', thing({ phase: 'Succeeded', failedAttempts: 2 }, { kind: 'Backup' }), 'Normal'],
  ['a success that lost items', thing({ phase: 'Succeeded', failedItems: 3 }, { kind: 'Backup' }), 'Problem'],
  ['an end with failures', thing({ phase: 'Completed', errors: 2 }, { kind: 'Restore' }), 'Problem'],
  ['Synced alone', thing(having(condition('Synced', 'True', 'ReconcileSuccess'))), 'Pending'],
  ['Synced beside a good phase', thing({ phase: 'Active', ...having(condition('Synced', 'True')) }), 'Normal'],
  ['Running alone', thing(having(condition('Running', 'True', 'Running'))), 'In Progress'],
  ['Running, and done', thing(having(condition('Running', 'True', 'Successful'))), 'Normal'],
  [
    'an earlier success, and a Running that means reconciling',
    thing(
      having(
        condition('Successful', 'True'),
        condition('Running', 'True', 'Running', { message: 'Running reconciliation' }),
      ),
    ),
    'In Progress',
  ],
  ['one absent trouble', thing(having(condition('CatalogSourcesUnhealthy', 'False', 'AllHealthy'))), 'Pending'],
  [
    'one absent trouble, and a healthy dependency',
    thing({ ...having(condition('SourcesUnhealthy', 'False')), sources: [{ healthy: true }] }),
    'Pending',
  ],
  [
    'neither work nor errors',
    thing(having(condition('Degraded', 'False'), condition('Progressing', 'False'))),
    'Normal',
  ],
  ...[
    ['Cluster in healthy state', 'Normal'],
    ['Provisioning has completed successfully', 'Normal'],
    ['3 of 3 members are running', 'Normal'],
    ['2 of 3 members are running', 'In Progress'],
    ['Promoting a replica that is ready', 'In Progress'],
    ['The active instance is being restarted', 'In Progress'],
    ['Running, but a restart is required', 'In Progress'],
    ['The primary is up and running, and its replica in the second zone has failed to start', 'Problem'],
  ].map(([phase, status]) => [`the state "${phase}"`, thing({ phase }), status]),
  [
    'a failure of an older generation',
    thing(having({ ...ready, observedGeneration: 2 }, condition('Degraded', 'True', 'Bad', { observedGeneration: 1 }))),
    'Normal',
  ],
  [
    'a parent that refused an older generation',
    thing({
      parents: [
        having(condition('Accepted', 'True', 'Accepted', { observedGeneration: 2 })),
        having(condition('Accepted', 'False', 'NotAllowed', { observedGeneration: 1 })),
      ],
    }),
    'Normal',
  ],
  [
    'a part of an older generation',
    thing({ ...having(ready), rollout: { phase: 'Failed', observedGeneration: 1 } }),
    'Normal',
  ],
  [
    'only parents of an older generation',
    thing({ parents: [having(condition('Accepted', 'True', 'Accepted', { observedGeneration: 1 }))] }),
    'In Progress',
  ],
  [
    'an old Ready beside a current Synced',
    thing(having({ ...ready, observedGeneration: 1 }, condition('Synced', 'True', 'Ok', { observedGeneration: 2 }))),
    'In Progress',
  ],
])('a custom object with %s', (_title, object, status) => {
  expect(healthOf(object).status).toBe(status);
});

test("the reason is in the controller's words", () => {
  const failing = condition('Ready', 'False', 'IssuerNotFound', { message: 'no Issuer "acme"' });
  expect(healthOf(thing(having(failing))).reason).toBe('Ready is False: IssuerNotFound: no Issuer "acme"');
});

test('the reason names the part that is in trouble', () => {
  const status = {
    ...having(ready),
    listeners: [{ name: 'https', ...having(condition('Ready', 'False', 'Invalid')) }],
  };
  expect(healthOf(thing(status)).reason).toBe('listeners[https]: Ready is False: Invalid');
});

const word = fc.constantFrom(
  ...'Ready Available Synced Accepted Complete Progressing Degraded Stalled Paused Warning NotReady Creating Failed Other'.split(
    ' ',
  ),
);
const conditions = fc.uniqueArray(
  fc.record({
    type: word,
    status: fc.constantFrom('True', 'False', 'Unknown'),
    reason: fc.option(word, { nil: undefined }),
  }),
  { selector: ({ type }) => type, maxLength: 5 },
);

describe('for any conditions', () => {
  test('their order does not change the status', async () => {
    await fc.assert(
      fc.property(conditions, (list) => {
        expect(healthOf(thing(having(...list.toReversed()))).status).toBe(healthOf(thing(having(...list))).status);
      }),
      { numRuns: 5000 },
    );
  });

  test('a failed or unready part keeps an object from being healthy, at any depth', async () => {
    const troubles = fc.constantFrom(
      { phase: 'Failed' },
      { state: 'Pending' },
      { ready: false },
      { failed: 1 },
      having(condition('Ready', 'False')),
    );
    await fc.assert(
      fc.property(
        conditions,
        troubles,
        fc.array(fc.boolean(), { minLength: 1, maxLength: 3 }),
        (list, trouble, steps) => {
          const nested = steps.reduce((part, inList) => ({ part: inList ? [{ ready: true }, part] : part }), trouble);
          expect(isHealthy(healthOf(thing({ ...having(...list), ...nested })).status)).toBe(false);
        },
      ),
    );
  });

  test('an object that is not Ready is never healthy', async () => {
    await fc.assert(
      fc.property(conditions, fc.constantFrom('False', 'Unknown'), (list, status) => {
        const others = list.filter(({ type }) => type !== 'Ready');
        expect(isHealthy(healthOf(thing(having(...others, condition('Ready', status)))).status)).toBe(false);
      }),
    );
  });
});

test('a status of any shape gets an answer, and is left as it was', async () => {
  const key = fc.constantFrom(
    ...'conditions type status state phase reason message error errors ready observedGeneration replicas readyReplicas parents toString __proto__'.split(
      ' ',
    ),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(word, fc.constantFrom(null, true, false, 0, 1, 2n ** 60n, '', 'True', 'False')),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { maxKeys: 5, noNullPrototype: true }),
    ),
  }));
  await fc.assert(
    fc.property(value, value, (status, spec) => {
      const before = fc.stringify(status);
      const health = healthOf(thing(status, { spec }));
      expect(statuses).toContain(health.status);
      expect(health.reason).not.toBe('');
      expect(fc.stringify(status)).toBe(before);
    }),
    { numRuns: 5000 },
  );
});

describe.skipIf(!dataFolder)("Argo CD's labelled objects", () => {
  test.each([
    ['the groups that the rule was tuned to', false, [76, 2, 24]],
    ['the groups that were held out', true, [82, 6, 17]],
  ])('%s meet their bounds', (_title, heldOut, [leastAgreement, mostFalseHealthy, mostMissed]) => {
    const { agreement, falseHealthy, missed } = score(
      labelledCases('custom').filter((labelled) => (partOf(labelled) === heldOutPart) === heldOut),
    );
    expect(agreement).toBeGreaterThanOrEqual(leastAgreement);
    expect(falseHealthy).toBeLessThanOrEqual(mostFalseHealthy);
    expect(missed).toBeLessThanOrEqual(mostMissed);
  });
});
