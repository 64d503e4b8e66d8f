import { deny } from 'podless';
import { allContainers } from './pods.ts';

export const Annotations = {
  owner: 'example.com/owner',
  approved: 'example.com/approved-by',
  protect: 'example.com/protected',
} as const;

/** A hook function that denies each container for which `test` gives a reason. */
export const forEachContainer =
  (test) =>
  ({ object }) =>
    allContainers(object.spec).flatMap((container) => {
      const reason = test(container, object);
      return reason ? [deny(`container ${container.name} ${reason}`)] : [];
    });

export function requireLabels(...keys: string[]) {
  return ({ object }) => {
    const missing = keys.filter((key) => !object.metadata.labels?.[key]);
    if (missing.length > 0) return deny(`missing labels: ${missing.join(', ')}`);
  };
}

export const isAdmin = (user) => (user.groups ?? []).includes('platform:admins');
