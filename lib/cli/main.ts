import { Command, CommanderError } from 'commander';
import { InputError, messageOf } from '../core/errors.ts';
import { ownPackage } from '../core/own-files.ts';
import { withoutTokens } from '../core/redact.ts';
import { printLine, printProblem } from '../core/terminal.ts';
import { commands } from './commands.ts';

const program = new Command('podless')
  .description('Kubernetes operators without pods')
  .version(ownPackage().version)
  .exitOverride()
  .addHelpText(
    'after',
    `
Examples:
  podless init shop          start a project
  podless dev                try it against a local API server
  podless check app.yaml     see what the webhooks would say

Exit codes: 0 success; 1 a denial, difference or failure; 2 wrong usage or unreadable input.`,
  );

// A reader such as `head` may leave before we are done.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

// What a hook prints must not end up inside the result, such as that of --json.
Object.assign(console, { log: console.error, info: console.error, debug: console.error });

try {
  const [first, second] = process.argv.slice(2);
  for (const [name, { summary, load }] of Object.entries(commands)) {
    const command = program.command(name).description(summary);
    if (name === (first === 'help' ? second : first)) (await load()).define(command);
  }
  await program.parseAsync();
} catch (error) {
  const isUsage = error instanceof CommanderError;
  if (!isUsage || error.exitCode !== 0) {
    // Commander has printed its own.
    if (!isUsage) printProblem('error', messageOf(error));
    const message = withoutTokens(messageOf(error).replace(/^error: /, ''));
    if (process.argv.includes('--json')) printLine(JSON.stringify({ error: message }));
    process.exitCode = isUsage || error instanceof InputError ? 2 : 1;
  }
}

// A hook may have left a timer or a socket open. A pipe drops what it has not yet taken, so wait for that first.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
setTimeout(() => process.exit(), 200).unref();
