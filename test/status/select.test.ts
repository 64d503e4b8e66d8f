import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { labelMatcher } from '../../lib/kube/selectors.ts';
import { selectionIndex } from '../../lib/status/select.ts';

test('the index of selectors finds what matching each one would', async () => {
  const [key, value, namespace] = [
    fc.constantFrom('a', 'b', 'c'),
    fc.constantFrom('x', 'X', ''),
    fc.constantFrom('m', 'n'),
  ];
  const requirement = fc.record({
    key,
    operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: fc.array(value, { minLength: 1, maxLength: 3 }),
  });
  const selection = fc.record({
    namespaces: fc.uniqueArray(namespace),
    requirements: fc.array(requirement, { minLength: 1, maxLength: 2 }),
  });
  const metadata = fc.record({ namespace, labels: fc.dictionary(key, value) }, { requiredKeys: [] });
  await fc.assert(
    fc.property(fc.array(selection), metadata, (selections, object) => {
      const places = (found) => found.map((one) => selections.indexOf(one)).sort();
      const expected = selections.filter(
        ({ namespaces, requirements }) =>
          (!object.namespace || namespaces.includes(object.namespace)) &&
          labelMatcher({ matchExpressions: requirements })(object.labels),
      );
      expect(places(selectionIndex(selections)(object))).toEqual(places(expected));
    }),
  );
});
