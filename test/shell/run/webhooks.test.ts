import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { ConfigMap, Secret } from '../../../lib/kube/kinds.ts';
import { startKubectlProxy } from '../../../lib/shell/run/kubectl-proxy.ts';
import { kubectl, podless } from '../../support/cli.ts';
import { useCluster } from '../../support/cluster.ts';
import { loggedCause } from '../../support/errors.ts';
import { configMap, crd, createNamespace } from '../../support/objects.ts';
import { writeProject } from '../../support/project.ts';
import { httpEvent, routePath } from '../../support/review.ts';
import { deployStack } from '../../support/stack.ts';
import { contextRecorder, executable, isAlive, recordsOf, rule } from '../support.ts';

const cluster = useCluster();
const { folder, record, contexts } = contextRecorder();
let directory;
let deployed;
let client;
let warnings = [];

/** A binding for the ConfigMaps that are labelled with its name. */
const binding = (name, more = {}) => ({
  name: `${name}.example.com`,
  labelSelector: { matchLabels: { hook: name } },
  rules: [rule('configmaps')],
  ...more,
});
const validator = (name, body, more = {}) => executable({ kubernetesValidating: [binding(name, more)] }, body);
const mutator = (name, body) => executable({ kubernetesMutating: [binding(name)] }, body);
const answer = (response) => `echo '${JSON.stringify(response)}' >"$VALIDATING_RESPONSE_PATH"`;
const allow = answer({ allowed: true });
const field = (path) => `$(jq -r '.[0].review.request.object.${path}' "$BINDING_CONTEXT_PATH")`;
const patchWith = (encoder) =>
  `echo "{\\"allowed\\": true, \\"patch\\": \\"$(echo "${field('data.patch')}" | ${encoder})\\"}" >"$ADMISSION_RESPONSE_PATH"`;

const converter = (steps) =>
  executable(
    {
      kubernetesCustomResourceConversion: [
        {
          name: 'step',
          crdName: 'things.example.com',
          conversions: steps.map(([fromVersion, toVersion]) => ({ fromVersion, toVersion })),
        },
      ],
    },
    `${record('conversions')}
    jq '.[0] | .toVersion as $to | .review.request.objects
      | if any(.spec.refuse) then {failedMessage: "no such size"}
        else {convertedObjects: map(select(.spec.lose | not) | .spec.path += [$to])} end
    ' "$BINDING_CONTEXT_PATH" >"$CONVERSION_RESPONSE_PATH"`,
  );

const files = {
  'podless.yaml': {
    name: 'test',
    shell: { reads: [{ apiVersion: 'v1', kind: 'Namespace' }], writes: [{ apiVersion: 'v1', kind: 'Secret' }] },
  },
  'crds/thing.yaml': crd('Thing', { versions: ['v1beta1', 'v1', 'v2'] }),
  'hooks/convert/a.sh': converter([
    ['v1beta1', 'example.com/v1'],
    ['v1', 'v1beta1'],
  ]),
  'hooks/convert/b.sh': converter([
    ['v1', 'v2'],
    ['v2', 'v1'],
  ]),
  'hooks/echo.sh': validator(
    'echo',
    `${record('echo')}; { pwd; env; } >${folder}/env; printf %s "${field('data.response')}" >"$VALIDATING_RESPONSE_PATH"`,
  ),
  'hooks/crash.sh': validator('crash', `${allow}; exit 3`, { failurePolicy: 'Ignore' }),
  'hooks/missing.sh': validator('missing', `[[ -z $(find /etc -name passwd 2>/dev/null) ]] && ${allow}`, {
    failurePolicy: 'Ignore',
  }),
  'hooks/hang.sh': validator('hang', `sleep 99 & echo $! >${folder}/pid; wait`, { timeoutSeconds: 4 }),
  'hooks/delete.sh': validator('delete', `${record('delete')}; ${answer({ message: 'in use' })}`, {
    rules: [rule('configmaps', ['DELETE'])],
  }),
  'hooks/patch.sh': mutator('patch', patchWith('base64 -w 0')),
  'hooks/wrapped.sh': mutator('wrapped', patchWith('base64')),
  'hooks/kubectl.sh': validator(
    'kubectl',
    `team=$(kubectl get namespace lookup -o 'jsonpath={.metadata.labels.team}') || exit
    echo "{\\"message\\": \\"team $team\\"}" >"$VALIDATING_RESPONSE_PATH"`,
  ),
  'hooks/effects.sh': validator(
    'effects',
    `name=${field('metadata.name')}
    kubectl create secret generic "$name-kubectl" || exit
    echo "{operation: Create, object: {apiVersion: v1, kind: Secret, metadata: {name: $name, namespace: default}}}" >"$KUBERNETES_PATCH_PATH"
    ${allow}`,
    { sideEffects: 'NoneOnDryRun' },
  ),
  'hooks/remove.sh': validator('remove', 'kubectl delete secret kept', { sideEffects: 'NoneOnDryRun' }),
  'hooks/meddle.sh': mutator('meddle', 'kubectl create secret generic meddled'),
  'hooks/snapshot.sh': executable(
    {
      kubernetes: [
        {
          name: 'keys',
          kind: 'secret',
          labelSelector: { matchLabels: { key: 'yes' } },
          executeHookOnEvent: [],
          executeHookOnSynchronization: false,
          keepFullObjectsInMemory: false,
          jqFilter: '.data.key | @base64d',
          group: 'g',
        },
      ],
      kubernetesValidating: [binding('snapshot', { group: 'g' })],
    },
    `${record('snapshot')}; jq -c '.[0].snapshots' "$BINDING_CONTEXT_PATH"; ${allow}`,
  ),
};

const labelled = (hook, data = {}, name = hook) => configMap(name, 'default', data, { labels: { hook } });
const outcomeOf = (request) =>
  request.then(
    () => 'allowed',
    ({ message }) => message.replace(/^.*denied the request: /, ''),
  );
const review = (hook, data = {}) => client.with({ dryRun: true }).create(labelled(hook, data));
const verdictOn = (hook, data = {}) => outcomeOf(review(hook, data));

/** Expects a denial that refers to the log, and this cause there. */
async function expectFailure(hook, data, cause) {
  const verdict = await verdictOn(hook, data);
  expect(verdict).toMatch(new RegExp(`^${hook}.example.com: Hook failed: see error \\w+ in the log$`));
  await expect.poll(() => loggedCause(verdict, deployed.lines)).toContain(cause);
}

beforeAll(async () => {
  client = cluster.client.with({ onWarning: (warning) => warnings.push(warning) });
  await createNamespace(client, 'lookup', { team: 'blue' });
  await client.create(labelled('kubectl', {}, 'older'));
  directory = writeProject(files);
  deployed = await deployStack(directory, cluster, ['validate', 'mutate', 'convert', 'reconcile']);
  await deployed.invoke('reconcile');
  await vi.waitFor(async () => {
    expect([await verdictOn('crash'), await verdictOn('meddle')]).not.toContain('allowed');
  }, 60_000);
});
afterAll(() => deployed?.stop());

describe('a validating hook', () => {
  test('gets the review, runs in its own folder, and sees no token secret', async () => {
    expect(await verdictOn('echo', { response: '{"allowed": true}' })).toBe('allowed');
    const [context] = contexts('echo');
    expect(context).toEqual({
      binding: 'echo.example.com',
      type: 'Validating',
      review: { request: expect.anything() },
    });
    expect(context.review.request).toMatchObject({ operation: 'CREATE', name: 'echo', dryRun: true });
    const env = readFileSync(join(folder, 'env'), 'utf8');
    expect(env).toContain(`\nSHELL_OPERATOR_HOOKS_DIR=${env.split('\n')[0]}\n`);
    expect(env).not.toContain(deployed.stack.endpoint.secret);
  });

  test.each([
    ['{"allowed": false, "message": "not today"}', 'not today'],
    ['{"message": "no verdict"}', 'no verdict'],
    ['{"allowed": false} {"allowed": true}', 'denied'],
  ])('denies with the response %j', async (response, message) => {
    expect(await verdictOn('echo', { response })).toBe(`echo.example.com: ${message}`);
  });

  test.each([
    ['', 'ADMISSION_RESPONSE_PATH: the hook wrote nothing'],
    ['allowed', 'ADMISSION_RESPONSE_PATH: value 1 is not valid JSON'],
    ['{"allowed": "true"}', 'ADMISSION_RESPONSE_PATH: not a response: allowed: expected boolean'],
  ])('fails with the response %j', async (response, cause) => {
    await expectFailure('echo', { response }, cause);
  });

  test('passes warnings on', async () => {
    warnings = [];
    await review('echo', { response: '{"allowed": true, "warnings": ["careful"]}' });
    expect(warnings).toEqual(['echo.example.com: careful']);
  });

  test('that crashes denies, even under failurePolicy Ignore', async () => {
    await expectFailure('crash', {}, 'crash.sh exited with status 3');
  });

  test('that allows after running a program which Lambda lacks denies, though this machine has it', async () => {
    await expectFailure('missing', {}, 'missing.sh ran "find", which Lambda does not have');
  });

  test('that hangs is killed with its children before the API server gives up', async () => {
    // Not our client, which would try again.
    const { stderr } = await kubectl(cluster, ['create', '-f', '-'], JSON.stringify(labelled('hang')));
    expect(stderr).toMatch(/hang.example.com: failed: (was killed at its deadline|no answer)/);
    await expect.poll(() => isAlive(Number(readFileSync(join(folder, 'pid'), 'utf8')))).toBe(false);
  });

  test('may guard DELETE, where it gets oldObject and a null object', async () => {
    await client.create(labelled('delete'));
    const deletion = client.delete(ConfigMap, { name: 'delete', namespace: 'default' });
    expect(await outcomeOf(deletion)).toBe('delete.example.com: in use');
    expect(contexts('delete')[0].review.request).toMatchObject({
      object: null,
      oldObject: { metadata: { name: 'delete' } },
    });
  });

  test('has its snapshots from the first call, keeps its type in a group, and logs no Secret', async () => {
    for (const name of ['b', 'a']) {
      const metadata = { name, namespace: 'default', labels: { key: 'yes' } };
      await client.create({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { key: `hunter-${name}` } });
    }
    await review('snapshot');
    const [{ type, snapshots }] = contexts('snapshot');
    expect([type, snapshots]).toEqual([
      'Validating',
      { keys: [{ filterResult: 'hunter-a' }, { filterResult: 'hunter-b' }] },
    ]);
    await expect
      .poll(() => recordsOf(deployed).find(({ hook, message }) => hook === 'snapshot.sh' && message)?.message)
      .toBe('{"keys":[{"filterResult":"***"},{"filterResult":"***"}]}');
  });
});

describe('a mutating hook', () => {
  const patch = JSON.stringify([
    { op: 'remove', path: '/data/patch' },
    { op: 'add', path: '/data/added', value: 'long enough for base64 to break the line' },
  ]);

  test('has its patch applied', async () => {
    expect((await review('patch', { patch })).data).toEqual({ added: 'long enough for base64 to break the line' });
  });

  test('whose base64 wraps is denied, and told of -w 0', async () => {
    await expectFailure('wrapped', { patch }, '"base64 -w 0"');
  });

  test('whose patch does not fit is denied', async () => {
    await expectFailure('patch', { patch: '[{"op": "remove", "path": "/nothing"}]' }, 'cannot remove /nothing');
  });
});

describe('the cluster', () => {
  const secretExists = async (name) => Boolean(await client.get(Secret, { name, namespace: 'default' }));

  test('is where kubectl points, in a dry run too', async () => {
    const verdicts = [await outcomeOf(client.create(labelled('kubectl'))), await verdictOn('kubectl')];
    expect(verdicts).toEqual(Array(2).fill('kubectl.example.com: team blue'));
  });

  test('is changed by a hook with side effects, but never in a dry run', async () => {
    const made = () => Promise.all(['effects', 'effects-kubectl'].map(secretExists));
    await review('effects');
    expect(await made()).toEqual([false, false]);
    await client.create(labelled('effects'));
    expect(await made()).toEqual([true, true]);
  });

  test('refuses a delete in a dry run', async () => {
    await client.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'kept', namespace: 'default' } });
    await verdictOn('remove');
    await expect.poll(() => deployed.lines.join('\n')).toContain('a hook cannot do this in a dry run');
    expect(await secretExists('kept')).toBe(true);
  });

  test('takes no exec in a dry run, and no request without the secret path', async () => {
    const { kubeconfig, close } = await startKubectlProxy(client.connection, { dryRun: true, onSecrets() {} });
    onTestFinished(close);
    const { server } = JSON.parse(kubeconfig).clusters[0].cluster;
    const urls = [
      `${server}/api/v1/namespaces/default`,
      `${server}/api/v1/namespaces/default/pods/a/exec`,
      `${new URL(server).origin}/api/v1/namespaces/default`,
    ];
    expect(await Promise.all(urls.map(async (url) => (await fetch(url)).status))).toEqual([200, 403, 404]);
  });

  test('refuses the writes of a hook that declares none, and the log says how to allow them', async () => {
    expect(await outcomeOf(client.create(labelled('meddle')))).toMatch(/Hook failed/);
    expect(await secretExists('meddled')).toBe(false);
    await expect
      .poll(() => deployed.lines.join('\n'))
      .toMatch(/to allow it, add .*secrets.*shell.writes.*NoneOnDryRun/);
  });

  test('can be read, and not changed, in an audit', async () => {
    await client.delete(Secret, { name: 'effects-kubectl', namespace: 'default' });
    const { stdout } = await podless(['audit', '--project', directory, '--kubeconfig', cluster.kubeconfig]);
    expect(stdout).toContain('team blue');
    expect(await secretExists('effects-kubectl')).toBe(false);
  });

  test('is out of reach in podless check, which still runs the hooks', async () => {
    const input = [labelled('echo', { response: '{"message": "not today"}' }), labelled('kubectl')];
    const { code, stdout, stderr } = await podless(['check', '--project', directory, '-'], {
      input: input.map((object) => JSON.stringify(object)).join('\n---\n'),
      env: { KUBECONFIG: cluster.kubeconfig },
    });
    expect([code, stdout]).toEqual([1, expect.stringContaining('not today')]);
    expect(stderr).toContain('kubectl: no cluster: the hook is running on files alone');
  });
});

describe('conversion hooks', () => {
  const thing = (version, name, spec = {}) => ({
    apiVersion: `example.com/${version}`,
    kind: 'Thing',
    metadata: { name, namespace: 'default' },
    spec,
  });

  async function convert(objects, desiredAPIVersion) {
    const request = { uid: 'u-1', desiredAPIVersion, objects };
    const body = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request };
    const event = httpEvent(routePath(deployed.stack.endpoint.secret, 'convert'), body);
    return JSON.parse((await deployed.stack.process('convert').invoke(event)).body).response;
  }

  test('are chained for the API server, each told its own step as it spelled it', async () => {
    await vi.waitFor(() => client.create(thing('v1beta1', 'a')), 60_000);
    const read = () => client.get({ apiVersion: 'example.com/v2', kind: 'Thing' }, { name: 'a', namespace: 'default' });
    await expect.poll(async () => (await read()).spec.path).toEqual(['example.com/v1', 'v2']);
    expect(contexts('conversions')).toContainEqual({
      binding: 'step',
      type: 'Conversion',
      fromVersion: 'v1beta1',
      toVersion: 'example.com/v1',
      review: {
        request: { uid: expect.any(String), desiredAPIVersion: 'example.com/v2', objects: [expect.anything()] },
      },
    });
  });

  test('convert a mixed batch by each version, in order, and v1 is not taken for v1beta1', async () => {
    const { convertedObjects } = await convert(
      [thing('v1', 'a'), thing('v2', 'b'), thing('v1beta1', 'c')],
      'example.com/v2',
    );
    expect(convertedObjects).toEqual([
      thing('v2', 'a', { path: ['v2'] }),
      thing('v2', 'b'),
      thing('v2', 'c', { path: ['example.com/v1', 'v2'] }),
    ]);
  });

  test.each([
    [{ refuse: true }, /no such size/],
    [{ lose: true }, /gave 0 objects for 1/],
  ])('fail with the reason: %j', async (spec, message) => {
    const { result } = await convert([thing('v1', 'a', spec)], 'example.com/v2');
    expect(result).toMatchObject({ status: expect.stringMatching(/^Fail/), message: expect.stringMatching(message) });
  });
});
