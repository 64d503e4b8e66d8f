import { deny, mutate, validate } from 'podless';
import { ConfigMap } from 'podless/kinds';
import { describe, expect, test } from 'vitest';
import { mutatingWebhook, validatingWebhook } from '../../lib/admission/webhooks.ts';
import { Deadline } from '../../lib/core/deadline.ts';
import { silentLog } from '../../lib/core/log.ts';
import { checkedHook } from '../../lib/hooks/load/find.ts';
import { configMap } from '../support/objects.ts';
import { testSettings } from '../support/run.ts';

const named = (definitions) => Object.entries(definitions).map(([name, hook]) => checkedHook(hook, name, 'hooks/a.ts'));

async function review(webhook, list, object = configMap('a', 'shop'), admission = {}) {
  const request = {
    uid: 'u',
    kind: { group: '', version: 'v1', kind: 'ConfigMap' },
    resource: { group: '', version: 'v1', resource: 'configmaps' },
    operation: 'CREATE',
    namespace: object.metadata.namespace,
    object,
  };
  const registered = { webhooks: [{ clientConfig: { url: `https://example.com/${list}` } }] };
  const backend = () => ({ get: async () => registered });
  const environment = { settings: testSettings({ admission }), log: silentLog, backend };
  const body = { apiVersion: 'admission.k8s.io/v1', request };
  return (await webhook({ body, rest: list, environment, deadline: new Deadline(60_000) })).response;
}

describe("the hooks in a webhook's URL", () => {
  const webhook = validatingWebhook(
    named({
      a: validate(ConfigMap, () => deny('no')),
      b$: validate(ConfigMap, () => deny('no')),
      selective: validate(ConfigMap, { namespaceSelector: { env: 'prod' } }, () => deny('no')),
    }),
  );

  test.each([
    ['a', 'a: no'],
    ['a,b$', 'a: no; b$: no'],
    ['~a,selective', 'selective: no'],
    ['~a', undefined],
    ['oldName', 'a: no; b$: no'],
    ['oldName,~a', 'b$: no'],
  ])('%s gives %s', async (list, message) => {
    const { allowed, status } = await review(webhook, list);
    expect([allowed, status?.message]).toEqual([!message, message]);
  });
});

test('a mutator that its labels did not select is not run for a label that a later one adds', async () => {
  const webhook = mutatingWebhook(
    named({
      early: mutate(ConfigMap, { labels: { a: 'b' } }, () => deny('ran')),
      late: mutate(ConfigMap, ({ object }) => {
        object.metadata.labels = { a: 'b' };
      }),
    }),
  );
  expect(await review(webhook, 'early,late')).toMatchObject({ allowed: true, patchType: 'JSONPatch' });
});

describe('an exception', () => {
  const exceptions = [{ hook: 'rule', namespace: 'shop', name: 'a', reason: 'migrating', until: '2999-01-01' }];
  const validator = validatingWebhook(named({ rule: validate(ConfigMap, () => deny('no')) }));
  const mutator = mutatingWebhook(
    named({ rule: mutate(ConfigMap, ({ object }) => Object.assign(object, { immutable: true })) }),
  );

  test.each([
    ['a', 'shop', true],
    ['b', 'shop', false],
    ['a', 'other', false],
  ])('for shop/a, given %s in %s, applies: %s', async (name, namespace, applies) => {
    const object = configMap(name, namespace);
    expect((await review(validator, 'rule', object, { exceptions })).allowed).toBe(applies);
    expect((await review(mutator, 'rule', object, { exceptions })).patch === undefined).toBe(applies);
  });
});
