import type { HookFinding } from '../admission/findings.ts';
import { describeFinding } from '../admission/review.ts';
import { paint, plain, printLine } from '../core/terminal.ts';

/** Always prints one line, so that text from an object cannot pose as another finding or as a CI command. */
export function printFinding(about: string, finding: HookFinding): void {
  const label = finding.verdict === 'deny' ? paint('red', 'denied') : paint('yellow', 'warning');
  const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n');
  printLine(`${oneLine(about)}: ${label}: ${oneLine(describeFinding(finding))}`);
}
