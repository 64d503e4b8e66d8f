import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { admit } from 'podless/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { patchBetween } from '../../../lib/admission/patch.ts';
import { PrefilterCompiler } from '../../../lib/admission/prefilter/index.ts';
import { groupHooks } from '../../../lib/admission/registration/groups.ts';
import { matchRulesOf } from '../../../lib/hooks/match-rules.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { useCluster } from '../../support/cluster.ts';
import { writeProject } from '../../support/project.ts';
import { cases, existing, pod } from './corpus/cases.ts';

const project = await loadProject(join(import.meta.dirname, 'corpus'));
const hookNamed = (name) => project.hooks.find((hook) => hook.name === name);

test('every policy has its cases', () => {
  expect(cases.map(({ name }) => name).sort()).toEqual(project.hooks.map(({ name }) => name).sort());
});

test.each(cases)(
  '$name reacts to its violating objects, and not to its compliant one',
  async ({ name, compliant, violating, request }) => {
    const hook = hookNamed(name);
    const options = { ...request, objects: existing, values: project.settings.values };
    const reacts = async (object) => {
      const [result, idle] = await Promise.all(
        [hook, { ...hook, run() {} }].map((each) => admit(each, object, options)),
      );
      expect(result.findings.filter(({ failed }) => failed)).toEqual([]);
      return result.findings.length + patchBetween(idle.object, result.object).length > 0;
    };
    expect(await Promise.all([compliant, ...violating].map(reacts))).toEqual([false, ...violating.map(() => true)]);
  },
);

describe('on an API server', () => {
  const cluster = useCluster();
  const called = new Set();
  const refused = [];
  let server;
  let standards;

  /** Each hook gets webhooks of its own, so that a call shows which condition held. */
  async function webhooksOf({ settings, hooks, ...rest }, type) {
    const compiler = await PrefilterCompiler.load(rest);
    return hooks
      .filter((hook) => hook.type === type)
      .flatMap((hook) =>
        groupHooks([{ hook, matchRules: matchRulesOf(hook) }], settings).map(({ matchRules }, index) => ({
          name: `${hook.name.toLowerCase()}-${index}.corpus.example`,
          clientConfig: {
            url: `https://127.0.0.1:${server.address().port}/${hook.name}`,
            caBundle: btoa(cluster.certificate.cert),
          },
          rules: matchRules.map(({ rule }) => rule),
          matchConditions: [
            { name: 'prefilter', expression: compiler.conditionFor([{ hook, matchRules }], settings) ?? 'true' },
          ],
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
        })),
      );
  }

  /** The hooks that are called for a dry run. A condition that errors fails the request. */
  async function callsFor(object, { operation, oldObject = object } = { operation: 'CREATE' }) {
    const { client } = cluster;
    const dryRun = client.with({ dryRun: true });
    if (operation !== 'CREATE') await client.create(oldObject);
    called.clear();
    if (operation === 'DELETE') await dryRun.delete(object, object.metadata);
    else await (operation === 'UPDATE' ? dryRun.replace(object) : dryRun.create(object));
    const names = [...called];
    if (operation !== 'CREATE') await client.delete(object, object.metadata);
    return names;
  }

  const caseOf = (wanted) => cases.find(({ name }) => name === wanted);
  const asDeployment = ({ spec }) => {
    const { compliant } = caseOf('standardLabels');
    return { ...compliant, spec: { ...compliant.spec, template: { ...compliant.spec.template, spec } } };
  };

  beforeAll(async () => {
    const { client } = cluster;
    server = createServer(cluster.certificate, async (incoming, response) => {
      const { apiVersion, kind, request } = await json(incoming);
      called.add(new URL(incoming.url, 'https://localhost').pathname.slice(1));
      response.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true } }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    for (const object of existing) await client.create(object);
    standards = await loadProject(
      writeProject({
        'hooks/pss.ts': `import { podSecurity } from 'podless/policies'; export const pss = podSecurity({ level: 'restricted' });`,
      }),
    );
    const configurations = [
      ['MutatingWebhookConfiguration', await webhooksOf(project, 'mutate')],
      [
        'ValidatingWebhookConfiguration',
        [...(await webhooksOf(project, 'validate')), ...(await webhooksOf(standards, 'validate'))],
      ],
    ];
    for (const [kind, webhooks] of configurations) {
      const configuration = {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind,
        metadata: { name: 'corpus' },
        webhooks,
      };
      // As in `reconcile`, a webhook whose condition is refused is registered without it.
      await client.create(configuration).catch(({ details }) => {
        for (const { field, message } of details.causes) {
          const webhook = webhooks[/\d+/.exec(field)[0]];
          refused.push(`${webhook.name}: ${message.replace(/^Invalid value: "(\\.|[^"\\])*": /, '').split('\n')[0]}`);
          webhook.matchConditions = undefined;
        }
        return client.create(configuration);
      });
    }
    for (const name of ['rotateKeys', 'ownRepositories']) {
      await vi.waitFor(async () => expect(await callsFor(caseOf(name).violating[0])).toContain(name), 60_000);
    }
  });
  afterAll(() => {
    server?.close();
    server?.closeAllConnections();
  });

  const podValidators = cases.filter(
    ({ name, compliant }) => compliant.kind === 'Pod' && hookNamed(name).type === 'validate',
  );
  const needsNoLookup = ({ name }) => !hookNamed(name).options.reads;

  test('no condition is refused', () => {
    expect(refused).toEqual([]);
  });

  test('every violating object is sent to its hook, as a template too', async () => {
    const skipped = [];
    for (const each of cases) {
      const templates = podValidators.includes(each) ? each.violating.map(asDeployment) : [];
      for (const object of [...each.violating, ...templates]) {
        if (!(await callsFor(object, each.request)).includes(each.name)) skipped.push(`${each.name} ${object.kind}`);
      }
    }
    expect(skipped).toEqual([]);
  });

  test('at least 90% of the policies with no lookup are not called for a compliant object', async () => {
    const missed = [];
    const measured = cases.filter(needsNoLookup);
    for (const { name, compliant, request } of measured) {
      if ((await callsFor(compliant, request)).includes(name)) missed.push(name);
    }
    console.log(
      `${measured.length - missed.length} of ${measured.length} make no call; called: ${missed.join(', ') || 'none'}`,
    );
    expect(missed.length / measured.length, missed.join()).toBeLessThanOrEqual(0.1);
  });

  test('nor are 90% of the Pod validators for a compliant Deployment', async () => {
    const calls = await callsFor(asDeployment(pod));
    const measured = podValidators.filter(needsNoLookup).map(({ name }) => name);
    const missed = measured.filter((name) => calls.includes(name));
    console.log(
      `templates: ${measured.length - missed.length} of ${measured.length} make no call; called: ${missed.join(', ') || 'none'}`,
    );
    expect(missed.length / measured.length, missed.join()).toBeLessThanOrEqual(0.1);
  });

  test('a hook with a lookup is called only on the paths that reach it', async () => {
    const missed = [];
    for (const { name, compliant } of cases.filter((each) => !needsNoLookup(each))) {
      if ((await callsFor(compliant)).includes(name)) missed.push(name);
    }
    expect(missed).toEqual(['uniqueHosts', 'changeFreeze']);
  });

  test('each Pod Security control is called only when it has something to say', async () => {
    const compiler = await PrefilterCompiler.load(standards);
    const reports = standards.hooks.map((hook) => ({ name: hook.name, ...compiler.report(hook, standards.settings) }));
    expect(reports.filter(({ calls }) => calls !== 'when-needed')).toEqual([]);
    const sharing = { ...pod, spec: { ...pod.spec, hostPID: true } };
    const controlsFor = async (object) => (await callsFor(object)).filter((name) => name.startsWith('pss.'));
    for (const make of [(object) => object, asDeployment]) {
      expect(await controlsFor(make(pod))).toEqual([]);
      expect(await controlsFor(make(sharing))).toEqual(['pss.hostNamespaces']);
    }
  });
});
