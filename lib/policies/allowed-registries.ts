import * as z from 'zod/mini';
import { deny, validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { imagesOf, parseImage, prefixOf } from './images.ts';
import { checkOptions, listOf, type PolicyOptions, type Validator } from './options.ts';

/** The options of `allowedRegistries`. */
export interface AllowedRegistriesOptions extends PolicyOptions {
  /** Each is a registry, such as `registry.k8s.io`, or a path in one, such as `ghcr.io/acme` or `docker.io/library`. */
  registries: string[];
}

const expected = 'expected a registry or a path in one, with no scheme, tag or wildcard, as in docker.io/acme';

/**
 * Allows images only from some registries, or from some paths in them. An entry matches whole segments, so
 * `ghcr.io/acme` does not allow `ghcr.io/acme-evil`.
 *
 * @example
 * export const registries = allowedRegistries({ registries: ['ghcr.io/acme', 'registry.k8s.io'] });
 */
export function allowedRegistries(given: AllowedRegistriesOptions): Validator {
  checkOptions('allowedRegistries', given, {
    registries: listOf(z.string(expected).check(z.refine(prefixOf, expected)), 'registries, such as ghcr.io/acme'),
  });
  const { registries, ...options } = given;
  const escaped = registries.map((entry) => prefixOf(entry)?.replace(/[.[\]]/g, '\\$&'));
  const allowed = new RegExp(`^(?:${escaped.join('|')})/`);
  return validate(Pod, options, ({ object }) =>
    imagesOf(object).map(({ image, user, field }) => {
      const parsed = parseImage(image);
      if (!parsed) return deny(`${user} has an image reference that is not valid`, { field });
      const { registry, repository } = parsed;
      return (
        !allowed.test(`${registry}/${repository}/`) &&
        deny(`${user} pulls ${registry}/${repository}, which is not from ${registries.join(' or ')}`, { field })
      );
    }),
  );
}
