import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('coding', '0001_initial'),
        ('sequences', '0001_initial'),
        ('studies', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='ModelVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('version', models.CharField(help_text="A digest of the file's numbers.", max_length=100)),
                ('file_key', models.CharField(max_length=300)),
                ('is_active', models.BooleanField(default=False, help_text='It scores new uploads, and the dashboard opens on it.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('codings', models.CharField(blank=True, help_text='Those it was trained on. Empty for an upload.', max_length=200)),
                ('figures', models.JSONField(blank=True, help_text='Of its cross-validation. None for an upload.', null=True)),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='model_versions', to='studies.study')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('model_name', models.CharField(max_length=100)),
                ('model_version', models.CharField(max_length=100)),
                ('weak_aus', models.JSONField(default=list, help_text="As the model's card had them.")),
                ('held_out', models.BooleanField(default=False, help_text='Scored by the fold that did not train on this subject.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('is_current', models.BooleanField(default=True, help_text='False once this version has scored the sequence again.')),
                ('basis', models.CharField(help_text='A digest of the track and the neutral face that it rests on.', max_length=64)),
                ('neutral_source', models.CharField(choices=[('auto', 'found automatically'), ('frame', 'a chosen frame'), ('subject', "the subject's reference")], max_length=10)),
                ('neutral_frames', models.JSONField(help_text='The frames of `neutral_sequence` that the neutral face was made of.')),
                ('measurements', models.JSONField(default=list, help_text='The names of those in its scores.')),
                ('scores_key', models.CharField(max_length=300)),
                ('templates_key', models.CharField(blank=True, max_length=300)),
                ('neutral_sequence', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='sequences.sequence')),
                ('revision', models.OneToOneField(help_text='Its events.', on_delete=django.db.models.deletion.CASCADE, related_name='run', to='coding.revision')),
                ('sequence', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='sequences.sequence')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Tracking',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('target', models.JSONField(blank=True, help_text='The chosen face: frame, x and y. None: the largest.', null=True)),
                ('neutral_frame', models.PositiveIntegerField(blank=True, help_text='Chosen for this sequence alone.', null=True)),
                ('track_key', models.CharField(max_length=300)),
                ('followed', models.JSONField(blank=True, help_text='The target that the stored track was made for.', null=True)),
                ('people', models.PositiveIntegerField(default=1)),
                ('tracked_frames', models.PositiveIntegerField(default=0)),
                ('auto_neutral', models.JSONField()),
                ('sequence', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='tracking', to='sequences.sequence')),
            ],
        ),
        migrations.CreateModel(
            name='NeutralReference',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('frame', models.PositiveIntegerField(blank=True, help_text='None: what `auto` found in that sequence.', null=True)),
                ('subject', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='neutral_reference', to='studies.subject')),
                ('tracking', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='references', to='runs.tracking')),
            ],
        ),
        migrations.CreateModel(
            name='TrainedOn',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('fold', models.PositiveSmallIntegerField(help_text='The one that held the subject out.')),
                ('sequence', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='sequences.sequence')),
                ('subject', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.subject')),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trained_on', to='runs.modelversion')),
            ],
        ),
        migrations.AddConstraint(
            model_name='modelversion',
            constraint=models.UniqueConstraint(fields=('study', 'version'), name='one_model_of_a_version'),
        ),
        migrations.AddConstraint(
            model_name='modelversion',
            constraint=models.UniqueConstraint(condition=models.Q(('is_active', True)), fields=('study',), name='one_active_model'),
        ),
    ]
