import type { HookFinding } from '../admission/findings.ts';
import { describeFinding } from '../admission/review.ts';
import { paint, plain, printLine } from '../core/terminal.ts';

/** One line, whatever the message holds, so that foreign text cannot pose as a finding or a CI command. */
export function printFinding(subject: string, finding: HookFinding): void {
  const label = finding.verdict === 'deny' ? paint('red', 'denied') : paint('yellow', 'warning');
  const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n');
  printLine(`${oneLine(subject)}: ${label}: ${oneLine(describeFinding(finding))}`);
}
