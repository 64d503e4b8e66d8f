// `npm start`: serves examples/platform to a real API server, and shows each function at work through kubectl.
import { execFile } from 'node:child_process';
import { relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { untilInterrupted } from '../lib/cli/signals.ts';
import { Deadline } from '../lib/core/deadline.ts';
import { paint, plain, printLine, terminalLog } from '../lib/core/terminal.ts';
import { DevSession } from '../lib/dev/session.ts';
import { loadProject } from '../lib/project/load.ts';

const interrupted = untilInterrupted();
const project = await loadProject('examples/platform');
printLine('Starting etcd, kube-apiserver and the packaged functions of examples/platform…');
const session = await DevSession.open(project, {
  log: terminalLog,
  onRecord: ({ level, message }) => level === 'error' && terminalLog.error(message),
});
const { kubeconfig, kubectl } = session.cluster;

function run(args: string[], input?: object): Promise<string> {
  return new Promise((resolve) => {
    const flags = ['--kubeconfig', kubeconfig, '--cache-dir', '', ...(args.includes('crd') ? [] : ['-n', 'shop'])];
    const child = execFile(kubectl, [...flags, ...args], (_error, stdout, stderr) =>
      resolve(`${stderr}${stdout}`.trim()),
    );
    child.stdin?.end(input && JSON.stringify(input));
  });
}

/** Runs kubectl until it prints what the tour is about to claim, and shows that. */
async function show(command: string, expected: RegExp, input?: object): Promise<void> {
  printLine(paint('dim', `  $ kubectl ${command}`));
  const args = command.match(/'[^']*'|\S+/g)?.map((word) => word.replace(/^'|'$/g, '')) ?? [];
  const deadline = new Deadline(60_000);
  let output = await run(args, input);
  while (!expected.test(output)) {
    if (deadline.passed) throw new Error(`expected ${expected}, but kubectl printed: ${output}`);
    await sleep(250);
    output = await run(args, input);
  }
  printLine(plain(output).replace(/^/gm, '  '));
}

const heading = (text: string): void => printLine(`\n${paint('bold', text)}`);

const pod = (name: string, privileged: boolean): object => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name },
  spec: { containers: [{ name: 'app', image: 'nginx', securityContext: { privileged } }] },
});

/** No kubelet runs here, so the tour reports the Deployment's state as its controller would. */
async function reportReplicas(available: boolean): Promise<void> {
  const { metadata, spec } = JSON.parse(await run(['get', 'deployment', 'web', '-o', 'json']));
  const ready = available ? spec.replicas : 0;
  const status = {
    observedGeneration: metadata.generation,
    replicas: spec.replicas,
    updatedReplicas: spec.replicas,
    readyReplicas: ready,
    availableReplicas: ready,
    conditions: [
      {
        type: 'Available',
        status: available ? 'True' : 'False',
        reason: `MinimumReplicas${available ? 'A' : 'Una'}vailable`,
      },
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ],
  };
  await run([
    'patch',
    'deployment',
    'web',
    '--subresource',
    'status',
    '--type',
    'merge',
    '-p',
    JSON.stringify({ status }),
  ]);
  printLine(paint('dim', `  (the Deployment web now reports ${ready} of ${spec.replicas} replicas available)`));
}

async function tour(): Promise<void> {
  heading('1. validate denies a privileged Pod');
  await show('create -f -', /denied.*noPrivileged/, pod('risky', true));

  heading("2. mutate gives a Pod its namespace's team label");
  await show("create -f - -o 'jsonpath={.metadata.labels}'", /checkout/, pod('plain', false));

  heading('3. convert takes a Widget from v1 to v3, in two steps');
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'gear' }, spec: { size: 3 } };
  await show("create -f - -o 'jsonpath={.apiVersion} {.spec}'", /"size":3/, widget);
  await show("get widgets.v3.example.com gear -o 'jsonpath={.apiVersion} {.spec}'", /"replicas":3/);

  heading('4. reconcile brings a deleted CRD back');
  const crd = 'coderepobindings.nautes.resource.nautes.io';
  await show(`delete crd ${crd}`, /deleted/);
  await show(`get crd ${crd}`, /CREATED AT/);

  heading('5. status rolls components up into their Application');
  const application =
    "get application shop -o 'jsonpath={.metadata.annotations.kappnav\\.status\\.value}: {.status.componentsReady} ready'";
  await reportReplicas(true);
  await show(application, /^Normal: 2\/2/);
  await reportReplicas(false);
  await show(application, /^(Failed|Problem|Warning): 1\/2/);
}

try {
  await session.serve(project);
  await Promise.race([tour(), interrupted.then(() => Promise.reject(new Error('interrupted')))]);
  if (process.stdout.isTTY) {
    heading('It stays up until Ctrl-C. Try:');
    printLine(`  ${kubectl} --kubeconfig ${relative('.', kubeconfig)} -n shop run risky --image nginx --privileged`);
    if (session.pageUrl) printLine(`  ${session.pageUrl}`);
    await interrupted;
  }
} catch (error) {
  terminalLog.error(String(error));
  process.exitCode = 1;
} finally {
  await session.stop();
}
process.exit();
