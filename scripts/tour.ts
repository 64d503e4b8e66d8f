// `npm start`: serves examples/platform to a real API server, and shows each function at work through kubectl.
import { execFile } from 'node:child_process';
import { relative } from 'node:path';
import { untilInterrupted } from '../lib/cli/signals.ts';
import { Deadline } from '../lib/core/deadline.ts';
import { poll } from '../lib/core/poll.ts';
import { withoutTokens } from '../lib/core/redact.ts';
import { paint, plain, printLine, terminalLog } from '../lib/core/terminal.ts';
import { DevSession } from '../lib/dev/session.ts';
import { loadProject } from '../lib/project/load.ts';

const interrupted = untilInterrupted();
const project = await loadProject('examples/platform');
printLine('Starting a control plane and the packaged functions of examples/platform…');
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
  let output = '';
  await poll(new Deadline(60_000), async () => {
    output = await run(args, input);
    return expected.exec(output) ?? undefined;
  });
  if (!expected.test(output)) throw new Error(`expected ${expected}, but kubectl printed: ${output}`);
  printLine(plain(withoutTokens(output)).replace(/^/gm, '  '));
}

const heading = (text: string): void => printLine(`\n${paint('bold', text)}`);

const pod = (name: string, privileged: boolean): object => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name },
  spec: { containers: [{ name: 'app', image: 'nginx', securityContext: { privileged } }] },
});

/** No kubelet runs here, so the tour reports the state of the Deployment's Pods as one would. */
async function reportPods(ready: boolean): Promise<void> {
  const pods = await run(['get', 'pods', '-l', 'app.kubernetes.io/name=web', '-o', 'name']);
  const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: new Date() }];
  const patch = JSON.stringify({ status: { phase: 'Running', conditions } });
  for (const name of pods.split('\n')) await run(['patch', name, '--subresource', 'status', '-p', patch]);
  printLine(paint('dim', `  (the Pods of the Deployment web now report that they are ${ready ? '' : 'not '}ready)`));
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
  await show('get deployment web', /0\/2 +2/);
  await reportPods(true);
  await show(application, /^Normal: 2\/2/);
  await reportPods(false);
  await show(application, /^(Failed|Problem|Warning): 1\/2/);

  heading('6. with every function killed, a compliant Deployment still gets its Pods, and a privileged Pod is refused');
  await session.killFunctions();
  await show('create deployment calm --image nginx --replicas 2', /created/);
  await show('get pods -l app=calm -o name', /pod\/calm.*\npod\/calm/);
  await show('create -f -', /failed calling webhook "pods/, pod('risky', true));
}

try {
  await session.serve(project);
  await Promise.race([tour(), interrupted.then(() => Promise.reject(new Error('interrupted')))]);
  if (process.stdout.isTTY) {
    await session.serve(project);
    heading('The functions are back, and stay up until Ctrl-C. Try:');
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
