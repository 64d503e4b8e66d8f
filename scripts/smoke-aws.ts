// Deploys a small project under a random name to your AWS account and one cluster, checks it, and removes it again.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { readRegistration } from '../lib/admission/registration/index.ts';
import { kubeconfigParameter } from '../lib/aws/auth/function-client.ts';
import { callAws } from '../lib/aws/auth/request.ts';
import { openRun } from '../lib/aws/auth/user-client.ts';
import { userCredentials } from '../lib/aws/auth/user-credentials.ts';
import { withExamples } from '../lib/cli/options.ts';
import { Deadline } from '../lib/core/deadline.ts';
import { messageOf } from '../lib/core/errors.ts';
import { functionNames, stateNamespace } from '../lib/core/names.ts';
import { ownModule, packageRoot } from '../lib/core/own-files.ts';
import { poll } from '../lib/core/poll.ts';
import { tokenPrefix } from '../lib/core/redact.ts';
import type { Settings } from '../lib/core/settings/index.ts';
import { resolveSettings } from '../lib/core/settings/load.ts';
import { printLine, printProblem } from '../lib/core/terminal.ts';
import { printYaml } from '../lib/core/yaml/index.ts';
import { CustomResourceDefinition, Namespace, ValidatingWebhookConfiguration } from '../lib/kube/kinds.ts';

const command: Command = new Command('npm run smoke:aws --')
  .description('Deploy, check and remove a stack. You must be an admin of the account and of the cluster.')
  .requiredOption('--region <region>', "the stack's region")
  .option('--eks <name>', 'an EKS cluster in that region, which the functions sign in to with IAM')
  .option('--context <name>', 'a kubeconfig context; without --eks, the functions get kubeconfigs from SSM')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
withExamples(command, 'npm run smoke:aws -- --region eu-west-1 --eks staging');
const { region, eks, context } = command.parse().opts<{ region: string; eks?: string; context?: string }>();
if (!eks && !context) command.error('error: name the cluster with --eks or --context');

const name = `smoke-${randomBytes(3).toString('hex')}`;
const kubeconfigPrefix = `/podless/${name}`;
const settings = {
  name,
  revision: '1.0.0',
  clusters: {
    smoke: { ...(context && { context }), ...(eks ? { eks: { name: eks, region } } : { kubeconfigPrefix }) },
  },
};
const folder = join(mkdtempSync(join(tmpdir(), 'podless-')), name);
const timeoutMs = 5 * 60_000;

const group = `${name}.podless.dev`;
const gadget = (version: string) => ({ apiVersion: `${group}/${version}`, kind: 'Gadget' });
const target = { name, namespace: 'default' };

// The validator reads the cluster, so its answer shows that the function could sign in.
const hooks = `
  import { convert, deny, validate, watch } from 'podless';
  import { ConfigMap, Namespace } from 'podless/kinds';
  const [v1, v2] = ${JSON.stringify([gadget('v1'), gadget('v2')])};
  export const refuses = validate(ConfigMap, { labels: { smoke: '${name}' }, reads: [Namespace] }, async ({ kube }) =>
    deny('refused in ' + (await kube.get(Namespace, { name: 'default' }))?.metadata.name));
  export const prefiltered = validate(ConfigMap, { labels: { smoke: '${name}-skip' } }, ({ object }) =>
    object.data?.ok === 'yes' ? undefined : deny('not ok'));
  export const toV2 = convert(v1, v2, { up: (gadget) => ({ ...gadget, spec: { converted: true } }), down: (gadget) => gadget });
  export const marks = watch(v1, { writes: [v1] }, async ({ type, object, kube }) => {
    if (type !== 'Deleted') await kube.patch(v1, object.metadata, { metadata: { labels: { seen: 'yes' } } });
  });`;

const shellConfig = {
  configVersion: 'v1',
  kubernetesValidating: [
    {
      name: `shell.${group}`,
      labelSelector: { matchLabels: { smoke: `${name}-shell` } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    },
  ],
};

// It reads through a process substitution, which works on Lambda only as podless rewrites it.
const shellHook = `#!/usr/bin/env bash
if [[ $1 == --config ]]; then echo '${JSON.stringify(shellConfig)}'; exit; fi
read -r name < <(jq -r '.[0].review.request.name' "$BINDING_CONTEXT_PATH")
jq -n --arg name "$name" '{ allowed: false, message: "shell refused \\($name)" }' > "$VALIDATING_RESPONSE_PATH"
`;

const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const crd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `gadgets.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind: 'Gadget', plural: 'gadgets' },
    versions: ['v1', 'v2'].map((version) => ({ name: version, served: true, storage: version === 'v1', schema })),
  },
};

const write = (file: string, content: string): void => writeFileSync(join(folder, file), content);

function writeProject(tokenGeneration: number): void {
  for (const part of ['hooks', 'crds']) mkdirSync(join(folder, part), { recursive: true });
  const service = readFileSync(join(packageRoot, 'template/serverless.yml'), 'utf8');
  const edited = service
    .replace(/^service: .*/m, `service: ${name}`)
    .replace('podless/plugin', './plugin.mjs')
    // With its schedule off, `events` runs only when a write wakes it.
    .replace(/(functions\/events\s+events:\s+- schedule:) (.*)/, '$1 { rate: $2, enabled: false }');
  write('serverless.yml', edited);
  write('plugin.mjs', `export { default } from ${JSON.stringify(ownModule('lib/aws/plugin/index'))};`);
  write('podless.yaml', printYaml({ ...settings, deploy: { tokenGeneration } }));
  write('hooks/smoke.ts', hooks);
  write('crds/gadget.yaml', printYaml(crd));
  writeFileSync(join(folder, 'hooks/smoke.sh'), shellHook, { mode: 0o755 });
}

/** Gives what the script printed to stdout, and throws with all that it printed. */
async function runScript(script: string, args: string[]): Promise<string> {
  const child = spawn(process.execPath, [script, ...args], { cwd: folder, stdio: ['inherit', 'pipe', 'pipe'] });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (code !== 0) throw new Error(`${args[0]} failed:\n${stdout}${stderr}`);
  return stdout;
}

const podless = (...args: string[]): Promise<string> =>
  runScript(ownModule('lib/cli/main'), [...args, '--cluster', 'smoke']);

const serverless = (action: string): Promise<string> =>
  runScript(join(packageRoot, 'node_modules/serverless/bin/serverless.js'), [action, '--region', region]);

const interruption = new AbortController();
process.once('SIGINT', () => interruption.abort(new Error('interrupted')));

/** Retries `check` until it passes, and throws its last error at the timeout. */
async function eventually(check: () => Promise<unknown>): Promise<void> {
  let lastError: unknown;
  async function passes(): Promise<true | undefined> {
    interruption.signal.throwIfAborted();
    try {
      await check();
      return true;
    } catch (error) {
      lastError = error;
      return undefined;
    }
  }
  if (!(await poll(new Deadline(timeoutMs), passes, { intervalMs: 500 }))) throw lastError;
}

async function step(title: string, work: () => Promise<unknown>): Promise<void> {
  const started = Date.now();
  await work();
  printLine(`ok  ${title} (${Math.round((Date.now() - started) / 1000)} s)`);
}

async function smoke(): Promise<void> {
  const { client } = await openRun({ cluster: 'smoke' }, resolveSettings(settings, '.').clusters[0] as Settings);
  const registration = async (): Promise<string | undefined> =>
    (await readRegistration(client, name)).validate?.webhooks?.[0]?.clientConfig.url;

  async function expectVerdict(expected: string, label = name, data = {}): Promise<void> {
    const metadata = { ...target, labels: { smoke: label } };
    const created = client.with({ dryRun: true }).create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    const verdict = await created.then(() => 'allowed', messageOf);
    if (!verdict.includes(expected)) throw new Error(`expected "${expected}", and got: ${verdict}`);
  }
  const expectDenial = (): Promise<void> => expectVerdict('refused in default');

  async function rotate(): Promise<void> {
    const before = await registration();
    let isRotating = true;
    writeProject(2);
    const rotation = serverless('deploy')
      .then(() => eventually(async () => assert.notEqual(await registration(), before, 'the old token is registered')))
      .finally(() => {
        isRotating = false;
      });
    async function reviewMeanwhile(): Promise<void> {
      while (isRotating) await Promise.all([expectDenial(), sleep(100)]);
    }
    // The stack cannot be removed while it is being updated.
    await Promise.all([rotation, reviewMeanwhile()]).finally(() => rotation);
    await expectDenial();
  }

  async function openPage(): Promise<void> {
    const [url = ''] = /https:\S+/.exec(await serverless('page-url')) ?? [];
    assert.equal((await fetch(url)).status, 200, 'the page did not open');
    assert.equal((await fetch(`${url.slice(0, -4)}AAAA`)).status, 403, 'the page opened with a wrong token');
  }

  /** A copy of the webhook with a wrong token fails every call, so a request that passes it was not sent. */
  async function expectSkippedCall(): Promise<void> {
    const { validate } = await readRegistration(client, name);
    const webhook = validate?.webhooks?.find(({ clientConfig }) => clientConfig.url?.endsWith('/prefiltered'));
    assert(validate && webhook, 'the prefiltered webhook is not registered');
    const url = webhook.clientConfig.url?.replace(tokenPrefix, `${tokenPrefix}wrong`);
    const webhooks = [{ ...webhook, clientConfig: { ...webhook.clientConfig, url } }];
    const copy = { ...validate, metadata: { name: `${name}-copy` }, webhooks };
    await client.create(copy);
    try {
      await eventually(() => expectVerdict('failed calling webhook', `${name}-skip`));
      await expectVerdict('allowed', `${name}-skip`, { ok: 'yes' });
    } finally {
      await client.delete(ValidatingWebhookConfiguration, copy.metadata);
    }
  }

  async function convertGadget(): Promise<void> {
    await client.apply({ ...gadget('v1'), metadata: target });
    assert.deepEqual((await client.get(gadget('v2'), target))?.spec, { converted: true });
  }

  async function expectMarked(): Promise<void> {
    await client.patch(gadget('v1'), target, { spec: { touchedAt: Date.now() } });
    assert.equal((await client.get(gadget('v1'), target))?.metadata.labels?.seen, 'yes', 'the watch hook has not run');
  }

  async function check(): Promise<void> {
    await step('install', () => podless('install', ...(eks ? [] : ['--region', region])));
    await step('deploy', () => serverless('deploy'));
    await step('the webhook is registered, reads the cluster and denies', () => eventually(expectDenial));
    await step('a shell hook denies', () => eventually(() => expectVerdict(`shell refused ${name}`, `${name}-shell`)));
    await step('the API server skips a call that would pass', expectSkippedCall);
    await step('an object is converted', () => eventually(convertGadget));
    await step('a write wakes the watch hook, which writes too', () => eventually(expectMarked));
    await step('doctor finds no problem', () => eventually(() => podless('doctor')));
    await step('the status page opens, with its token only', openPage);
    await step('pause', () => podless('pause').then(() => eventually(() => expectVerdict('allowed'))));
    await step('resume', () => podless('resume').then(() => eventually(expectDenial)));
    await step('the tokens rotate with no failed review', rotate);
  }

  async function remove(): Promise<void> {
    await serverless('remove');
    assert.equal(await registration(), undefined, 'the webhook is still registered');
  }

  async function cleanUp(): Promise<void> {
    await podless('uninstall');
    await client.delete(CustomResourceDefinition, crd.metadata);
    await client.delete(Namespace, { name: stateNamespace(name) });
    const body = { Names: functionNames.map((one) => kubeconfigParameter(kubeconfigPrefix, one)) };
    if (!eks)
      await callAws({ region, credentials: userCredentials }, { service: 'ssm', action: 'DeleteParameters', body });
  }

  writeProject(1);
  printLine(`${name}: deploying to ${region}, for ${client.connection.server.origin}`);
  await check().catch(fail);
  await step('remove', remove).catch(fail);
  await step('clean up', cleanUp);
}

function fail(error: unknown): void {
  printProblem('error', messageOf(error));
  process.exitCode = 1;
}

await smoke().catch(fail);
if (process.exitCode) printLine(`Failed. To remove what may be left, the project is kept in ${folder}`);
else rmSync(dirname(folder), { recursive: true });
