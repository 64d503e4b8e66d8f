import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

const moduleUrl = (path) => JSON.stringify(new URL(`../../lib/${path}.ts`, import.meta.url).href);

/** Runs `code` in a process that has seen a Secret. */
const printed = (code) =>
  promisify(execFile)(process.execPath, [
    '--input-type=module',
    '--eval',
    `import fs, { writeSync } from 'node:fs';
    import { promisify } from 'node:util';
    import { functionLog } from ${moduleUrl('aws/lambda/logging')};
    import { printValue } from ${moduleUrl('core/terminal')};
    import { noteSecrets } from ${moduleUrl('hooks/secrets')};
    const early = new console.Console(process.stdout);
    noteSecrets([{ apiVersion: 'v1', kind: 'Secret', stringData: { password: 'hünter2', tls: 'true' } }]);
    const [line, bytes] = ['is hünter2\\n', Buffer.from('--is hünter2\\n--')];
    ${code}`,
  ]);

it('masks each way of writing to stdout and stderr', async () => {
  const ways = [
    'early.log(line.trim())',
    'await new Promise((done) => process.stdout.write(line, done))',
    'process.stdout.write(new TextEncoder().encode(line))',
    `await new Promise((done) => process.stdout.write(Buffer.from(line).toString('hex'), 'hex', done))`,
    'writeSync(1, line)',
    'fs.writeSync(1, bytes, 2, 12)',
    'fs.writeSync(1, bytes, { offset: 2, length: 12 })',
    `await new Promise((done) => fs.write(1, line, 'utf8', done))`,
  ];
  expect(await printed(`${ways.join(';')}; process.stderr.write(line); writeSync(2, line)`)).toEqual({
    stdout: 'is ***\n'.repeat(ways.length),
    stderr: 'is ***\n'.repeat(2),
  });
});

it('tells a logger that all of its own bytes were written', async () => {
  const code = `console.error(writeSync(1, line), (await promisify(fs.write)(1, bytes, 2)).bytesWritten)`;
  expect((await printed(code)).stderr).toBe('12 14\n');
});

it("leaves other descriptors, and podless's own JSON, as they are", async () => {
  const { stdout } = await printed(`
    const folder = fs.mkdtempSync((await import('node:os')).tmpdir() + '/podless-output-');
    writeSync(fs.openSync(folder + '/file', 'w'), line);
    functionLog('events').info(line, { fileIsWhole: fs.readFileSync(folder + '/file', 'utf8') === line });
    fs.rmSync(folder, { recursive: true });
    printValue(true);`);
  const [record, value] = stdout.split('\n');
  expect(JSON.parse(record)).toMatchObject({ message: 'is ***\n', fileIsWhole: true });
  expect(value).toBe('true');
});
