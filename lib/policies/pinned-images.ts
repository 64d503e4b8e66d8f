import * as z from 'zod/mini';
import { deny, validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { imagesOf, parseImage } from './images.ts';
import { checkOptions, flag, listOf, type PolicyOptions, type Validator } from './options.ts';

/** The options of `pinnedImages`. */
export interface PinnedImagesOptions extends PolicyOptions {
  /** Whether only a digest counts, as any tag can be moved. Default: false. */
  requireDigest?: boolean;
  /** Tags that do not name a version, besides `latest`. */
  floatingTags?: string[];
}

const expected = 'expected a tag, such as stable';

/**
 * Requires each image to have a digest, or a tag other than `latest`.
 *
 * @example
 * export const pinned = pinnedImages({ floatingTags: ['main', 'stable'] });
 */
export function pinnedImages(given: PinnedImagesOptions = {}): Validator {
  checkOptions('pinnedImages', given, {
    requireDigest: flag(),
    floatingTags: z.optional(listOf(z.string(expected).check(z.regex(/^\w[\w.-]*$/, expected)), 'tags', 0)),
  });
  const { requireDigest = false, floatingTags = [], ...options } = given;
  const pin = requireDigest ? 'a digest' : 'a version or a digest';
  return validate(Pod, options, ({ object }) =>
    imagesOf(object).map(({ image, user, field }) => {
      const parsed = parseImage(image);
      if (!parsed) return deny(`${user} has an image reference that is not valid`, { field });
      const floats = requireDigest || ['latest', ...floatingTags].includes(parsed.tag ?? '');
      return parsed.digest === undefined && floats && deny(`${user} pulls ${image}; pin it to ${pin}`, { field });
    }),
  );
}
