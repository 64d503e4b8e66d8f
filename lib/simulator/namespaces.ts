/** What the API server knows about a request's namespace, and how the simulator does without it. */
import type { LookUp } from '../admission/plugins.ts';
import { canonicalJson } from '../core/json.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { Awaitable } from '../hooks/definition.ts';
import { LimitRange, Namespace } from '../kube/kinds.ts';
import { type LabelSelector, labelMatcher, requirementsOf, toSelector } from '../kube/selectors.ts';
import type { Reader } from './environment.ts';
import type { ObjectStore } from './object-store.ts';

export interface NamespaceView {
  matches(selector: LabelSelector, hook: AdmissionHook): Awaitable<boolean>;
  /** The objects from which every Pod gets defaults. */
  known: LookUp;
  /** Unless it is set, a template's finding is confirmed with further reads. */
  knowsAll?: boolean;
}

export const liveNamespace = (reader: Reader, name = ''): NamespaceView => ({
  matches: async (selector) => labelMatcher(selector)((await reader.get(Namespace, { name }))?.metadata.labels),
  known: (kind, where) => (kind === LimitRange ? reader.list(kind, where) : []),
});

const nameLabel = 'kubernetes.io/metadata.name';

/** Hooks with equal selectors are selected together, whatever the namespace's labels are. */
export const selectorKeyOf = ({ options }: AdmissionHook): string =>
  canonicalJson(requirementsOf(toSelector(options.namespaceSelector ?? {})));

/** If the store lacks the Namespace, `guess` decides each selector that its name alone cannot. */
export function storedNamespace(
  store: ObjectStore,
  name: string,
  guess: (hook: AdmissionHook) => boolean,
): NamespaceView {
  return {
    matches(selector, hook) {
      const stored = store.peek(Namespace, { name });
      if (stored) return labelMatcher(selector)(stored.metadata.labels);
      const requirements = requirementsOf(selector);
      const onName = requirements.filter(({ key }) => key === nameLabel);
      if (!labelMatcher({ matchExpressions: onName })({ [nameLabel]: name })) return false;
      return onName.length === requirements.length || guess(hook);
    },
    known: (kind, { namespace = '', name }) =>
      name ? [store.peek(kind, { namespace, name }) ?? []].flat() : store.peekAll(kind, namespace),
    knowsAll: true,
  };
}
