import XmlBuilder from 'fast-xml-builder';
import { describeFinding } from '../admission/review.ts';
import { placeOf } from '../kube/object-files.ts';
import { describeObject } from '../kube/objects.ts';
import { type CheckedObject, type CheckFinding, type CheckReport, failsCheck } from '../simulator/check.ts';
import { oneLine } from './findings.ts';

/** XML 1.0 cannot hold these at all, even escaped. `oneLine` has dealt with control characters. */
const xmlText = (text: string): string => oneLine(text).replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd');

function testCase(object: CheckedObject, fails: (finding: CheckFinding) => boolean): object {
  const { file, line, kind, findings } = object;
  const lines = (some: CheckFinding[]): string =>
    some.map((finding) => xmlText(`${placeOf({ file, line: finding.line })}: ${describeFinding(finding)}`)).join('\n');
  const [failures, others] = [findings.filter(fails), findings.filter((finding) => !fails(finding))];
  const [first] = failures;
  return {
    '@_name': xmlText(describeObject({ kind, metadata: object })),
    '@_classname': xmlText(file),
    '@_file': xmlText(file),
    '@_line': line,
    failure: first && { '@_message': xmlText(describeFinding(first)), '#text': lines(failures) },
    'system-out': others.length > 0 ? lines(others) : undefined,
  };
}

/** Under `--strict` an assumption fails the command, so it must fail the report too. */
function assumptionCase(doubt: string, strict: boolean): object {
  const message = { '@_message': xmlText(doubt) };
  return { '@_name': xmlText(doubt), '@_classname': 'assumptions', [strict ? 'failure' : 'skipped']: message };
}

const countsOf = (cases: object[]): object => ({
  '@_tests': cases.length,
  '@_failures': cases.filter((each) => Reflect.get(each, 'failure')).length,
  '@_errors': 0,
});

/** A JUnit report, with a test suite for each file and a test case for each object. */
export function junitOf({ objects, doubts }: CheckReport, strict: boolean): string {
  const fails = (finding: CheckFinding): boolean => failsCheck(finding, strict);
  const suites = [...Map.groupBy(objects, ({ file }) => file)].map(([name, inFile]) => ({
    name,
    cases: inFile.map((object) => testCase(object, fails)),
  }));
  if (doubts.length > 0)
    suites.push({ name: 'assumptions', cases: doubts.map((doubt) => assumptionCase(doubt, strict)) });
  const testsuite = suites.map(({ name, cases }) => ({ '@_name': xmlText(name), ...countsOf(cases), testcase: cases }));
  const options = { ignoreAttributes: false, format: true, suppressEmptyNode: true, suppressBooleanAttributes: false };
  return new XmlBuilder(options).build({
    '?xml': { '@_version': '1.0', '@_encoding': 'UTF-8' },
    testsuites: { '@_name': 'podless check', ...countsOf(suites.flatMap(({ cases }) => cases)), testsuite },
  });
}
