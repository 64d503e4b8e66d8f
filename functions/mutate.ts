import { mutatingWebhook } from '../lib/admission/webhooks.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { type WebhookHandler, webhook } from '../lib/aws/lambda/webhook.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';

export const createHandler = (bundle: Bundle): WebhookHandler =>
  webhook('mutate', bundle, mutatingWebhook(hooksRunBy('mutate', bundle.hooks)));
