import { deny, mutate, validate, warn } from 'podless';
import { ConfigMap, Pod, Secret } from 'podless/kinds';
import { admit } from 'podless/testing';
import { describe, expect, test } from 'vitest';
import { parseField } from '../../lib/admission/field-path.ts';
import { responseTo } from '../../lib/admission/review.ts';
import { configMap, deployment, pod } from '../support/objects.ts';

const url = 'https://example.com/rules';
const findingsOf = async (...args) => (await admit(...args)).findings;

describe('a field and a URL', () => {
  test('are kept, and nothing else that a hook adds is', async () => {
    const hook = validate(ConfigMap, () => [deny('a', { field: 'data[a]', url, failed: true }), ...['b'].map(warn)]);
    expect(await findingsOf({ hook }, configMap('a'))).toStrictEqual([
      { hook: 'hook', verdict: 'deny', message: 'a', field: 'data[a]', url },
      { hook: 'hook', verdict: 'warn', message: 'b' },
    ]);
  });

  test('must be text', async () => {
    const hook = validate(ConfigMap, () => deny('a', { field: ['data', 'a'] }));
    expect((await admit(hook, configMap('a'))).denials).toEqual(["failed: a finding's field and url must be text"]);
  });

  test('are masked, for a Secret that is reviewed or read', async () => {
    const metadata = { name: 'key', namespace: 'default' };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { key: 'hunter22' } };
    const quoting = ({ data }) => deny('no', { field: `data[${data.key}]`, url: `${url}?${atob(data.key)}` });
    const masked = [{ field: 'data[***]', url: `${url}?***` }];
    expect(
      await findingsOf(
        validate(Secret, ({ object }) => quoting(object)),
        secret,
      ),
    ).toMatchObject(masked);
    const reader = validate(ConfigMap, { reads: [Secret] }, async ({ kube }) =>
      quoting(await kube.get(Secret, metadata)),
    );
    expect(await findingsOf(reader, configMap('a'), { objects: [secret] })).toMatchObject(masked);
  });

  test('survive the warning about an old Pod', async () => {
    const hook = validate(Pod, ({ object }) =>
      object.spec.hostname ? undefined : deny('no', { field: 'spec.hostname', url }),
    );
    expect(
      await findingsOf(hook, pod('a', 'default', {}, { labels: { a: 'b' } }), { oldObject: pod('a') }),
    ).toMatchObject([{ verdict: 'warn', field: 'spec.hostname', url }]);
  });
});

test.each([
  ['spec.containers[0].image', ['spec', 'containers', '0', 'image']],
  ['metadata.labels[app.kubernetes.io/name]', ['metadata', 'labels', 'app.kubernetes.io/name']],
  ['rules[0][1]', ['rules', '0', '1']],
])('%s is parsed', (field, steps) => expect(parseField(field)).toEqual(steps));

describe("a template's field", () => {
  const web = deployment('web');
  const cronJob = {
    ...web,
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    spec: { schedule: '@daily', jobTemplate: { spec: { template: web.spec.template } } },
  };
  const inject = mutate(Pod, { reinvocationPolicy: 'Never' }, ({ object }) => {
    object.spec.containers.unshift({ name: 'proxy', image: 'proxy' });
  });

  test.each([
    ['spec.hostNetwork', web, 'spec.template.spec.hostNetwork'],
    ['metadata.labels[a.io/b]', cronJob, 'spec.jobTemplate.spec.template.metadata.labels[a.io/b]'],
    ['metadata.name', web, 'metadata.name'],
    [
      'spec.containers[1].securityContext.privileged',
      web,
      'spec.template.spec.containers[0].securityContext.privileged',
    ],
    ['spec.containers[0].image', web, 'spec.template.spec.containers'],
  ])(
    '%s is given as the workload has it, though a mutator put a container first',
    async (field, workload, expected) => {
      const rule = validate(Pod, () => deny('no', { field }));
      expect(await findingsOf({ inject, rule }, workload)).toMatchObject([{ field: expected }]);
    },
  );
});

describe('audit annotations', () => {
  const annotationsOf = (findings) => responseTo({ uid: 'u' }, findings).response.auditAnnotations;

  test('are left out when there is nothing to say', () => expect(annotationsOf([])).toBeUndefined());

  test('stay small, count what they leave out, and name every hook', () => {
    const many = Array(500).fill({ hook: 'loud', verdict: 'deny', message: '😀'.repeat(5000) });
    const annotations = annotationsOf([...many, { hook: 'quiet', verdict: 'deny', message: 'no' }]);
    const listed = JSON.parse(annotations.denials);
    expect(Buffer.byteLength(annotations.denials)).toBeLessThanOrEqual(4096);
    expect(listed[1]).toEqual({ hook: 'quiet', message: 'no' });
    expect(listed.length + Number(annotations['denials-omitted'])).toBe(501);
  });
});
