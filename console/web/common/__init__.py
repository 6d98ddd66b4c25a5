"""What all console pages share: the view context, decorators, previews, labels, template tags and HTML rendering."""
